import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

TIDINGS = Path(sys.executable).with_name("tidings")
PATIENCE = 30


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Shell:
    """Runs the installed command in a folder of its own, with none of the caller's Tidings settings."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("TIDINGS_")}
        self.environment |= {"no_proxy": "127.0.0.1", "COLUMNS": "100"}
        self.stack = ExitStack()

    def run(self, *args, stdin=None, stdout=subprocess.PIPE, **environment):
        done = subprocess.run(
            [TIDINGS, *args],
            cwd=self.folder,
            env=self.environment | environment,
            input=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def ok(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *args, **options):
        return json.loads(self.ok(*args, "--json", **options))

    def fails(self, *args, **options):
        """The one line with which it fails."""
        done = self.run(*args, **options)
        assert done.returncode == 1, done
        (line,) = done.stderr.splitlines()
        return line

    def start(self, *args, **environment):
        server = Server(self, args, environment)
        self.environment["TIDINGS_URL"] = server.url
        return server


class Server:
    def __init__(self, shell, args, environment):
        self._log = shell.folder / f"{uuid.uuid4().hex}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [TIDINGS, *args, "--port", "0"],
                cwd=shell.folder,
                env=shell.environment | environment,
                stdout=log,
                stderr=log,
            )
        shell.stack.callback(self.stop, signal.SIGKILL)
        self.url = self.wait_for(r"(?:listening on|running at) (http://[\d.:]+)")[1]

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def found():
            assert self.process.poll() is None, self.output
            return re.search(pattern, self.output)

        return until(found)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def call(self, method, path, body=None):
        """For `tidings dev`, which prints its key."""
        headers = {"Authorization": self.wait_for(r"Bearer [\w-]+")[0], "Content-Type": "application/json"}
        request = Request(self.url + path, body and json.dumps(body).encode(), headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def wait_until(self, path, condition):
        return until(lambda: condition(reply := self.call("GET", path)) and reply)


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    with shell.stack:
        yield shell


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """A shell beside a running `tidings dev`, which is its `dev`."""
    shell = Shell(tmp_path_factory.mktemp("dev"))
    with shell.stack:
        shell.dev = shell.start("dev")
        yield shell
