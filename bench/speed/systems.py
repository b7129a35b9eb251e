"""The systems in the race, and how each is started."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from typing import Literal

from bench.rig.databases import Database, new_database
from bench.rig.load import Json
from bench.rig.processes import LOOPBACK, Process, find_program, program, scratch
from bench.rig.server import open_server
from bench.speed import install
from bench.speed.install import PEERS, PYTHON
from tests.support.postgres import free_port, server_programs

Name = Literal["tidings", "tidings-postgres", "celery", "taskiq", "bullmq"]


@dataclass(frozen=True)
class Running:
    port: int
    recorded: Callable[[], Awaitable[int]]  # How many successful outcomes are on disk.


@dataclass(frozen=True)
class Tidings:
    title: str
    database: Database
    takes_batches = True

    def missing(self) -> list[str]:
        return ["initdb", "pg_ctl"] if self.database == "postgres" and server_programs() is None else []

    def install(self) -> None:
        """It runs from this environment."""

    @asynccontextmanager
    async def open(self, profiles: Mapping[str, Json], workers: int | None) -> AsyncIterator[Running]:
        async with new_database(self.database) as db_url, open_server(db_url) as server:
            await server.add_recipients(profiles)
            yield Running(server.port, server.recorded)


@dataclass(frozen=True)
class Peer:
    """An intake process and worker processes, around a Redis that syncs every write before it replies."""

    title: str
    intake: Sequence[object]
    worker: Sequence[object]
    count_outcomes: str
    workers: int  # What suits it on two cores.
    install: Callable[[], None] = install.python_packages
    programs: Sequence[str] = ()
    takes_batches: bool = False

    def missing(self) -> list[str]:
        return [name for name in ("redis-server", *self.programs) if find_program(name) is None]

    @asynccontextmanager
    async def open(self, profiles: Mapping[str, Json], workers: int | None) -> AsyncIterator[Running]:
        async with AsyncExitStack() as stack:
            folder, redis_port = stack.enter_context(scratch()), free_port()
            (folder / "recipients.json").write_text(json.dumps(profiles))
            redis = [program("redis-server"), "--bind", LOOPBACK, "--port", redis_port, "--save", ""]
            redis += ["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", 0]
            await stack.enter_context(Process("redis", [*redis, "--loglevel", "warning"], folder)).listening(redis_port)
            port = free_port()
            env = {"INTAKE_PORT": str(port), "REDIS_PORT": str(redis_port), "PYTHONPATH": str(PEERS)}
            for number in range(workers or self.workers):
                stack.enter_context(Process(f"worker-{number}", self.worker, folder, env))
            await stack.enter_context(Process("intake", self.intake, folder, env)).listening(port)
            reader, writer = await asyncio.open_connection(LOOPBACK, redis_port)
            stack.enter_context(closing(writer))

            async def recorded() -> int:
                writer.write(f"{self.count_outcomes}\r\n".encode())
                return int((await reader.readline()).removeprefix(b":"))

            yield Running(port, recorded)


System = Tidings | Peer

CELERY_WORKER = (
    "-m celery --app celery_peer worker --pool gevent --concurrency 100 --loglevel WARNING"
    " --without-gossip --without-mingle --without-heartbeat"
)
TASKIQ_WORKER = (
    "-m taskiq worker taskiq_peer:broker --workers 1 --max-async-tasks 100 --max-prefetch 100 --no-parse"
    " --log-level WARNING"
)

SYSTEMS: dict[Name, System] = {
    "tidings": Tidings("Tidings, SQLite", "sqlite"),
    "tidings-postgres": Tidings("Tidings, PostgreSQL", "postgres"),
    "celery": Peer(
        "Celery, gevent, Redis",
        intake=[PYTHON, PEERS / "celery_peer.py"],
        worker=[PYTHON, *CELERY_WORKER.split()],
        count_outcomes="HLEN outcomes",
        workers=2,
    ),
    "taskiq": Peer(
        "Taskiq, Redis",
        intake=[PYTHON, PEERS / "taskiq_peer.py"],
        worker=[PYTHON, *TASKIQ_WORKER.split()],
        count_outcomes="HLEN outcomes",
        workers=2,
    ),
    "bullmq": Peer(
        "BullMQ, Node, Redis",
        intake=["node", PEERS / "bullmq_peer.js", "intake"],
        worker=["node", PEERS / "bullmq_peer.js", "worker"],
        count_outcomes="ZCARD bull:deliveries:completed",
        workers=1,
        install=install.node_packages,
        programs=("node", "npm"),
        takes_batches=True,
    ),
}
