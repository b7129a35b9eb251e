"""An empty database of either kind, as durable as in production."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from bench.rig.processes import LOOPBACK, Failure, scratch
from tests.support.postgres import Cluster, server_programs

Database = Literal["sqlite", "postgres"]


class DurableCluster(Cluster):
    """PostgreSQL's default settings, where the tests' cluster switches fsync off."""

    def start(self) -> None:
        options = f"-c listen_addresses={LOOPBACK} -c unix_socket_directories='' -p {self._port}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")


@asynccontextmanager
async def new_database(kind: Database) -> AsyncIterator[str]:
    if kind == "sqlite":
        with scratch() as folder:
            yield f"sqlite:///{folder}/tidings.db"
        return
    if (programs := server_programs()) is None:
        raise Failure("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    cluster = DurableCluster(programs)
    try:
        yield await cluster.new_database()
    finally:
        cluster.destroy()
