"""A local nginx that takes webhooks, and whose log says what arrived."""

import asyncio
import base64
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bench.rig.load import Json
from bench.rig.processes import LOOPBACK, Failure, Process, program, reach, scratch
from tests.support.postgres import free_port

LOG_DELAY = 0.1  # Well over the time for which nginx buffers its log.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    keepalive_requests 100000000;
    log_format arrivals '$msec $uri $http_webhook_id';
    access_log arrivals.log arrivals buffer=64k flush=20ms;
    server {
        listen %s:%d backlog=4096;
        root .;
        location / {
            if (-f $document_root/refuse) { access_log off; return 400; }
            if ($http_webhook_signature !~ "^v1,") { access_log off; return 401; }
            return 204;
        }
    }
}
"""


def profile(url: str) -> Json:
    """A recipient with one endpoint, which has its own secret."""
    return {"webhooks": [{"url": url, "secret": f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"}]}


@dataclass(frozen=True)
class Tally:
    missing: int
    repeats: int
    times: list[float]


class Sink:
    def __init__(self, port: int, folder: Path, log: BinaryIO) -> None:
        self._port = port
        self._folder = folder
        self._log = log
        self._untallied = bytearray()
        self._lines = 0

    def profiles(self, recipient_ids: Iterable[str]) -> dict[str, Json]:
        return {name: profile(f"http://{LOOPBACK}:{self._port}/{name}") for name in recipient_ids}

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """It answers 400, and those requests are not arrivals."""
        (self._folder / "refuse").touch()
        yield
        (self._folder / "refuse").unlink()

    def arrived(self) -> int:
        """Since the last tally."""
        news = self._log.read()
        self._untallied += news
        self._lines += news.count(b"\n")
        return self._lines

    async def tally(self, sent: Sequence[Json]) -> Tally:
        """Each recipient's path should have had one distinct `webhook-id` for each of its notifications."""
        await reach(self.arrived, len(sent))
        await asyncio.sleep(LOG_DELAY)
        self.arrived()
        rows = [line.split() for line in self._untallied.decode().splitlines()]
        self._untallied, self._lines = bytearray(), 0
        distinct = {(path.removeprefix("/"), webhook_id) for _, path, webhook_id in rows}
        missing = (Counter(each["recipient_id"] for each in sent) - Counter(name for name, _ in distinct)).total()
        return Tally(missing, len(rows) + missing - len(sent), [float(at) for at, _, _ in rows])

    async def check(self, sent: Sequence[Json]) -> Tally:
        tally = await self.tally(sent)
        if tally.missing or tally.repeats:
            raise Failure(f"of {len(sent):,} accepted, {tally.missing:,} never arrived and {tally.repeats:,} repeated")
        return tally


@asynccontextmanager
async def open_sink() -> AsyncIterator[Sink]:
    with scratch() as folder:
        port = free_port()
        (folder / "nginx.conf").write_text(CONFIG % (LOOPBACK, port))
        with Process("nginx", [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder) as nginx:
            await nginx.listening(port)
            (folder / "arrivals.log").touch()
            with (folder / "arrivals.log").open("rb") as log:
                yield Sink(port, folder, log)
