import json
import re

from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.api.contract import start_with_examples
from tests.api.helpers import quoted
from tests.support.marks import only_sqlite
from tests.support.world import PHONE
from tidings.api import examples
from tidings.api.catalogue import all_operations
from tidings.api.openapi import openapi_document
from tidings.cli.sandbox_routes import sandbox_routes


def test_the_document_is_valid_and_its_names_are_clean():
    operations = [each for each in all_operations(sandbox_routes({}).operations) if each.tag != "Reference"]

    document = json.loads(json.dumps(openapi_document(operations, "https://n.example/hub/")))

    OpenAPIV31SpecValidator(document).validate()
    assert document["servers"] == [{"url": "https://n.example/hub"}]
    assert [name for name in document["components"]["schemas"] if not re.fullmatch("[A-Z][A-Za-z]+", name)] == []
    assert all(operation["summary"] for methods in document["paths"].values() for operation in methods.values())
    send = document["paths"]["/v1/notifications"]["post"]
    assert send["security"] == [{"bearer": ["send"]}]
    assert [(each["in"], each["name"]) for each in send["parameters"]] == [
        ("query", "wait"),
        ("header", "Idempotency-Key"),
    ]


@only_sqlite
async def test_every_operation_keeps_its_id_and_replies_as_the_document_says(world):
    contract = await start_with_examples(world)
    values = examples.PATH_VALUES | {
        "provider": "twilio",
        "channel": "sms",
        "address": PHONE,
        "token": "t",
        "category": "general",
    }
    called = set()

    async def call(name, status=None, body=None, **options):
        operation, body = contract.operations[name], body or contract.example(name)
        path = operation["path"].format_map({key: quoted(value) for key, value in values.items()})
        reply = await world.request(operation["method"], path, body, **options)
        assert reply.status == status if status else reply.status < 300, (name, reply)
        contract.check(name, reply)
        if body and not status:
            contract.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        called.add(name)
        return reply

    async def call_each(names):
        for name in names.split():
            await call(name)

    await call_each("put_recipient patch_recipient set_preferences put_preferences get_preferences")
    values["device"], values["endpoint"] = (await call("add_device"))["id"], (await call("add_endpoint"))["id"]
    await call_each("get_recipient list_devices list_endpoints send_notification send_batch")
    await call("send_notification", 200, params={"wait": "20s"})
    await call("send_notification", 409, examples.ENVELOPE | {"priority": "low"})
    await call("send_batch", 200, {"notifications": [{}]})
    await call_each("report_event get_notification search_notifications cancel_notification cancel_matching")
    await call_each("record_consent list_consents list_choices explain_notification list_recipients export_recipient")
    await call("import_recipients")
    await call_each("remove_device remove_endpoint erase_recipient add_suppression get_complaints")
    await call("resume_category", 404)

    world.twilio.misbehave(code="21610", times=1)
    values["notification_id"] = await world.notify(channels=["sms"])
    await call_each("get_dead_letter list_dead_letters group_dead_letters list_suppressions replay_dead_letters")
    values["replay_id"] = (await call("replay_dead_letters", body={"filter": {"reason": "expired"}}))["id"]
    await call_each("list_replays get_replay cancel_replay discard_dead_letters lift_suppression")
    await call_each("pause_provider resume_provider list_providers get_costs check_health check_readiness")

    made = await call("create_key")
    values["key_id"] = made["id"]
    await call("list_keys", 403, key=made["key"])
    await call("list_keys", 401, key=None)
    await call_each("list_keys revoke_key")
    await call("revoke_key", 404)
    await call("take_receipt", 403)
    await call("take_receipt_in_query", 403)
    await call("take_callback", 403)
    await call("take_callback_in_query", 403)

    assert called == contract.operations.keys()
