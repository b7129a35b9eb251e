"""Taskiq on Redis. Run as a script, this is the intake; `taskiq worker` imports it for the task."""

import aiohttp
import orjson
import uvicorn
from redis.asyncio import Redis
from taskiq import TaskiqEvents
from taskiq.serializers import ORJSONSerializer
from taskiq_redis import RedisStreamBroker
from webhook import OUTCOMES, PORT, REDIS_URL, build

# The list broker has no acknowledgements, so a crash would lose accepted notifications. With no socket timeout,
# redis-py sets no timer for each command.
broker = RedisStreamBroker(REDIS_URL, consumer_id="0", max_connection_pool_size=256, socket_timeout=None)
broker = broker.with_serializer(ORJSONSerializer())
# One HSET records the outcome for less than the result backend does.
outcomes = Redis.from_url(REDIS_URL, max_connections=256, socket_timeout=None)


@broker.on_event(TaskiqEvents.WORKER_STARTUP)
async def open_client(state):
    state.http = aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=15), cookie_jar=aiohttp.DummyCookieJar(), raise_for_status=True
    )


@broker.task(task_name="deliver")
async def deliver(envelope):
    url, headers, body = build(envelope)
    async with broker.state.http.post(url, headers=headers, data=body) as response:
        await response.read()
    await outcomes.hset(OUTCOMES, envelope["notification_id"], response.status)


async def intake(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    await deliver.kiq(orjson.loads(body))
    await send({"type": "http.response.start", "status": 202, "headers": [(b"content-length", b"0")]})
    await send({"type": "http.response.body"})


if __name__ == "__main__":
    uvicorn.run(
        intake,
        host="127.0.0.1",
        port=PORT,
        loop="uvloop",
        http="httptools",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
