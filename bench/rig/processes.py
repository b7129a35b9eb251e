"""Child processes that never outlive their owner's block, and waiting for what they do."""

import asyncio
import gc
import inspect
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import uvloop

LOOPBACK = "127.0.0.1"
PATIENCE = 60
OPEN_FILES = 8192


class Failure(Exception):
    """The measurement could not be made."""


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def program(name: str) -> str:
    if (path := find_program(name)) is None:
        raise Failure(f"`{name}` is not installed")
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tidings-bench-") as folder:
        yield Path(folder)


async def until(condition: Callable[[], Any], what: str, *, patience: float = PATIENCE, every: float = 0.01) -> None:
    """The condition may be a plain or an async function."""
    deadline = time.monotonic() + patience
    while not (await value if inspect.isawaitable(value := condition()) else value):
        if time.monotonic() > deadline:
            raise Failure(f"waited {patience:g} s for {what}")
        await asyncio.sleep(every)


async def reach(count: Callable[[], Any], target: float, *, every: float = 0.01) -> bool:
    """Wait for a count, for as long as it keeps rising. False if it stalls short of the target."""
    best, deadline = -1, 0.0
    while (now := await value if inspect.isawaitable(value := count()) else value) < target:
        if now > best:
            best, deadline = now, time.monotonic() + PATIENCE
        elif time.monotonic() > deadline:
            return False
        await asyncio.sleep(every)
    return True


class Process:
    def __init__(
        self, name: str, command: Sequence[object], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        self._log = folder / f"{name}.log"
        self._ended = False
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                [str(part) for part in command],
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # So that its own children can be stopped with it.
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.kill()
        if isinstance(error, Exception) and (tail := self._log.read_text(errors="replace")[-1500:]):
            error.add_note(f"--- the end of {self._name}'s log\n{tail}")

    async def listening(self, port: int) -> None:
        async def connects() -> bool:
            if self._child.poll() is not None:
                raise Failure(f"{self._name} exited with status {self._child.returncode}")
            try:
                _, writer = await asyncio.open_connection(LOOPBACK, port)
            except ConnectionError:
                return False
            writer.close()
            return True

        await until(connects, f"{self._name} to listen")

    async def stop(self, how: signal.Signals) -> int:
        self._child.send_signal(how)
        await until(lambda: self._child.poll() is not None, f"{self._name} to exit")
        self._ended = True
        return self._child.returncode

    def kill(self) -> None:
        if not self._ended:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._ended = True


def run(main: Coroutine[None, None, None]) -> None:
    """Run a command so that a signal or a failure unwinds it, which stops all that it started."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)), hard))
    gc.set_threshold(1_000_000)  # A pause of this process would be charged to the system that it is timing.

    async def unwinding() -> None:
        task = asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await task

    try:
        uvloop.run(unwinding())
    except* Failure as failures:
        notes = (note for each in (failures, *failures.exceptions) for note in getattr(each, "__notes__", ()))
        sys.exit("\n".join([*notes, f"error: {failures.exceptions[0]}"]))
    except* asyncio.CancelledError:
        sys.exit("interrupted")
