"""Celery on gevent and Redis. Run as a script, this is the intake; `celery worker` imports it for the task."""

# ruff: noqa: E402
from gevent import monkey

monkey.patch_all()

import socket

import orjson
from celery import Celery
from gevent.pywsgi import WSGIServer
from geventhttpclient import URL
from geventhttpclient.client import HTTPClientPool
from kombu.serialization import register
from redis import Redis
from webhook import OUTCOMES, PORT, REDIS_URL, build

register("orjson", orjson.dumps, orjson.loads, "application/x-orjson", "binary")

app = Celery(broker=REDIS_URL)
app.conf.update(
    task_acks_late=True,  # A crash must not lose an accepted notification.
    task_ignore_result=True,  # One HSET records the outcome for less than the result backend does.
    task_protocol=1,  # Its messages are smaller and cheaper to build.
    task_serializer="orjson",
    accept_content=["orjson"],
    broker_pool_limit=64,
    worker_prefetch_multiplier=0,  # At a limit, the gevent consumer sleeps for seconds before it looks again.
    worker_enable_remote_control=False,
    worker_disable_rate_limits=True,
)
outcomes = Redis.from_url(REDIS_URL, max_connections=1000)
clients = HTTPClientPool(concurrency=100, network_timeout=15)


@app.task(name="deliver")
def deliver(envelope):
    address, headers, body = build(envelope)
    url = URL(address)
    with clients.get_client(url).post(url.request_uri, body, headers) as response:
        response.read()
        if response.status_code >= 300:
            raise RuntimeError(f"the endpoint answered {response.status_code}")
    outcomes.hset(OUTCOMES, envelope["notification_id"], response.status_code)


def intake(environ, start_response):
    envelope = orjson.loads(environ["wsgi.input"].read())
    deliver.apply_async((envelope,), task_id=envelope["notification_id"])
    start_response("202 Accepted", [("Content-Length", "0")])
    return []


if __name__ == "__main__":
    WSGIServer(socket.create_server(("127.0.0.1", PORT), backlog=2048), intake, log=None).serve_forever()
