import asyncio
import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.api.contract import start_with_examples
from tests.api.helpers import quoted, refusal, stored, verbatim
from tests.support.world import PHONE
from tidings.api import examples

FULL_ENVELOPE = {
    "event_type": "payment.cleared",
    "recipients": ["ada", {"id": "bo", "webhooks": [examples.ENDPOINT | {"headers": {"A": "b"}}]} | examples.RECIPIENT],
    "template_id": "paid",
    "channels": ["sms", "push", "email"],
    "mode": "parallel",
    "content": {
        "sms": {"body": "Paid"},
        "push": {"title": "Paid", "badge": 1, "data": {"a": 1}},
        "email": {"subject": "Paid", "html": "<p>Paid</p>", "reply_to": "a@example.com", "headers": {"A": "b"}},
    },
    "overrides": {"twilio": {"SmartEncoded": True}},
    "send_at": "2020-01-01T00:00:00Z",
    "expires_at": "9000-01-01T00:00:00Z",
    "tenant": "acme",
}
AWKWARD_TEXT = ["", " ", "\0", "a\r\nb", "%", "null", "nan", "-1", "1e400", "9" * 25, "x" * 300, "語🎉", "http://["]
AWKWARD_TEXT += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.9999999-23:59", "9999-12-31T23:59:59-23:59", "+0"]
TEXT = st.sampled_from(AWKWARD_TEXT) | st.text(max_size=8)
VALUES = TEXT | st.sampled_from([None, True, 0, -1, 2**63, 10**400, 1e308, 1e-320, "\ud800", [], {}, [[]], {"\0": {}}])


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


def mutated(body, draw):
    body = copy.deepcopy(body)
    parent, key = draw(st.sampled_from(list(places(body))))
    if draw(st.integers(0, 7)) == 7:
        del parent[key]
    else:
        parent[key] = draw(VALUES)
    return body


async def test_a_mutated_request_is_taken_or_refused_whole_and_never_breaks_the_server(world):
    contract = await start_with_examples(world)
    await world.call("PUT", "/v1/recipients/user_142", examples.RECIPIENT)
    loop, statuses = asyncio.get_running_loop(), set()
    keyed = [name for name, operation in contract.operations.items() if operation["security"]]
    requests = [(name, contract.example(name)) for name in keyed]
    requests += [("send_notification", FULL_ENVELOPE)] * 20
    requests += [("send_notification", examples.ENVELOPE | {"notification_id": None, "to": {"phone": PHONE}})] * 5

    async def attempt(name, target, body):
        await world.settle()
        before = await stored(world)
        reply = await verbatim(world, contract.operations[name]["method"], target, data=body and json.dumps(body))
        statuses.add(reply.status)
        contract.check(name, reply)
        if reply.status >= 400:
            assert refusal(reply)[0] < 500
            assert await stored(world) == before

    @settings(max_examples=200)
    @given(st.data())
    def explore(data):
        name, body = data.draw(st.sampled_from(requests))
        operation = contract.operations[name]
        values, query = {}, []
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "path":
                values[parameter["name"]] = parameter.get("example") or quoted(data.draw(TEXT.filter(bool)))
            elif not body and data.draw(st.integers(0, 4)) == 4:
                query.append(f"{parameter['name']}={quoted(data.draw(TEXT))}")
        target = f"{operation['path'].format_map(values)}?{'&'.join(query)}"
        asyncio.run_coroutine_threadsafe(attempt(name, target, body and mutated(body, data.draw)), loop).result()

    await asyncio.to_thread(explore)  # Hypothesis is not async, and the server needs the loop.
    await world.settle()

    assert {200, 202, 404, 422} <= statuses
    assert await world.dead_letters(reason="internal_error") == []
