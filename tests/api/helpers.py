import re
from pathlib import Path
from urllib.parse import quote

from yarl import URL

from tests.support.world import API_KEY, Reply

SEND = "/v1/notifications"
BATCH = "/v1/notifications/batch"
ADA = "/v1/recipients/ada"
TABLES = ("notifications", "payloads", "work", "recipients", "devices", "reports", "jobs", "api_keys")


def quoted(text):
    return quote(text, safe="").replace(".", "%2E")


def filled(path, value="x"):
    return re.sub(r"\{\w+\}", value, path)


async def verbatim(world, method, target, **options):
    """A request whose path and query the client does not tidy."""
    url, headers = URL(world.url + target, encoded=True), {"Authorization": f"Bearer {API_KEY}"}
    async with world.http.request(method, url, headers=headers, **options) as response:
        return Reply(response, await response.json() if "json" in response.content_type else None)


def refusal(reply):
    """The status and field of what has to be a problem document."""
    assert reply.headers.get("Content-Type") == "application/problem+json", reply
    assert reply["status"] == reply.status
    assert 0 < len(reply["detail"]) <= 1000
    return reply.status, reply.body.get("field")


async def stored(world):
    return {table: [tuple(row) for row in await world.store.fetch(f"SELECT * FROM {table}")] for table in TABLES}


def database_bytes(world):
    database = Path(world.db_url.removeprefix("sqlite:///"))
    return b"".join(path.read_bytes() for path in database.parent.glob(f"{database.name}*"))


def texts(world):
    return [(each.to, each.message["Body"]) for each in world.twilio.received]
