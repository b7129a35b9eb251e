"""A throwaway PostgreSQL cluster on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import asyncpg

SETTINGS = "-c fsync=off -c full_page_writes=off -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"


def server_programs():
    """The folder with initdb and pg_ctl. Debian keeps them off the PATH."""
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, programs):
        self._programs = programs
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="tidings-pg-"))
        self._port = free_port()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=tidings", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={SETTINGS} -p {self._port}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def destroy(self):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://tidings@127.0.0.1:{self._port}/{database}"

    async def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        connection = await asyncpg.connect(self.url("postgres"))
        try:
            await connection.execute(f"CREATE DATABASE {name}")
        finally:
            await connection.close()
        return self.url(name)

    def _run(self, program, *args):
        command = [self._programs / program, *args, "--pgdata=data"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True, timeout=60)
