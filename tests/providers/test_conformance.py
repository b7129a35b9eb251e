"""Every type that has a twin keeps the adapters' contract, on each channel that it serves."""

import importlib

import msgspec
import pytest

from tidings.conformance import Conformance, samples
from tidings.model.delivery import Heard
from tidings.model.outcome import Outcome
from tidings.model.recipient import PushKeys
from tidings.providers import adapter_class, plivo, provider_types
from tidings.providers.kit.http import NoReply
from tidings.sandbox import VENDOR_TYPES


class Smtp(Conformance):
    hang_outcome = "transient"  # The twin hangs at RCPT, before it has the message.


class Webhook(Conformance):
    def message(self, vendor):
        endpoint = vendor.endpoint()
        return {"address": endpoint["url"], "secrets": (endpoint["secret"],), "content": samples.CONTENTS["webhook"]}

    def stranger(self, vendor):
        return vendor.endpoint("eve")["url"]


class WebPush(Conformance):
    dead_statuses = (404,)

    def message(self, vendor):
        device = vendor.subscription()
        return super().message(vendor) | {"address": device["endpoint"], "keys": PushKeys(**device["keys"])}

    def stranger(self, vendor):
        return vendor.subscription("eve")["endpoint"]

    def secrets(self, vendor):
        return [*super().secrets(vendor), vendor.subscription()["endpoint"]]


class Apprise(Conformance):
    def secrets(self, vendor):
        return [vendor.token]


SPECIAL = {"smtp": Smtp, "webhook": Webhook, "webpush": WebPush, "apprise": Apprise}


def suite_for(name, channel, adapter=None):
    twin = importlib.import_module(f"tidings.sandbox.vendors.{name}").Twin
    fields = {"adapter": adapter or adapter_class(name), "twin": twin, "channel": channel}
    return type(f"Test_{name}_{channel}", (SPECIAL.get(name, Conformance),), fields)


# The `http` twin stands for an SMS gateway, though the type can serve other channels.
SUITES = [
    suite_for(name, channel)
    for name in VENDOR_TYPES
    for channel in (("sms",) if name == "http" else adapter_class(name).settings_class.channels)
]
globals().update({suite.__name__: suite for suite in SUITES})


def test_every_type_has_a_twin():
    assert set(provider_types()) == set(VENDOR_TYPES)


class Mangles(plivo.Adapter):
    def write_request(self, delivery, validity):
        return super().write_request(delivery, validity).replace(b"<", b"&lt;")


class Retries(plivo.Adapter):
    async def send(self, delivery):
        outcome = await super().send(delivery)
        return outcome if outcome.kind == "accepted" else await super().send(delivery)


class TrustsJson(plivo.Adapter):
    def read_reply(self, reply):
        msgspec.json.decode(reply.body)
        return super().read_reply(reply)


class Condemns(plivo.Adapter):
    def read_reply(self, reply):
        return Outcome("destination") if reply.status >= 400 else super().read_reply(reply)


class Guesses(plivo.Adapter):
    async def post(self, url, headers, body):
        try:
            return self.read_reply(await self._client.request("POST", url, headers, body))
        except NoReply as no_reply:
            return Outcome("transient" if no_reply.outcome.kind == "unknown" else "unknown")


class Leaks(plivo.Adapter):
    def read_reply(self, reply):
        return Outcome("transient", message=f"failed with {self.settings.auth_token}")


class Believes(plivo.Adapter):
    def is_signed(self, callback):
        return True


class Shrugs(plivo.Adapter):
    async def read_callback(self, callback):
        return Heard()


class Lax(plivo.Settings, tag="plivo", kw_only=True, frozen=True):
    overridable = {"dst": str}


class Redirects(plivo.Adapter):
    settings_class = Lax

    def write_request(self, delivery, validity):
        return msgspec.json.encode(msgspec.json.decode(super().write_request(delivery, validity)) | delivery.overrides)


@pytest.mark.parametrize(
    ("adapter", "test", "complaint"),
    [
        (Mangles, Conformance.test_a_message_is_accepted_and_its_text_arrives_intact, "text was changed"),
        (Retries, Conformance.test_an_outage_is_retried_and_counts_against_the_vendor, "took 2 valid requests"),
        (Leaks, Conformance.test_an_outage_is_retried_and_counts_against_the_vendor, "shows a secret"),
        (Condemns, Conformance.test_a_request_to_slow_down_is_throttled_with_its_wait, "expected throttled"),
        (Guesses, Conformance.test_a_hang_ends_at_the_timeout, "expected unknown"),
        (Guesses, Conformance.test_a_lost_reply_is_unknown, "expected unknown"),
        (Guesses, Conformance.test_a_refused_connection_is_transient, "expected transient"),
        (Condemns, Conformance.test_an_unlisted_code_is_a_failure_that_condemns_no_address, "would suppress"),
        (TrustsJson, Conformance.test_a_reply_of_any_shape_is_an_outcome_that_condemns_no_address, "not raise"),
        (Redirects, Conformance.test_overrides_cannot_change_the_destination, "`dst` changed the destination"),
        (Shrugs, Conformance.test_a_callback_that_is_unsigned_or_garbage_is_refused, "expected Forbidden"),
        (Believes, Conformance.test_only_the_accounts_own_receipts_are_believed, "expected Forbidden"),
    ],
)
def test_the_suite_fails_an_adapter_that_breaks_the_contract(adapter, test, complaint):
    with pytest.raises(AssertionError, match=complaint):
        test(suite_for("plivo", "sms", adapter)())
