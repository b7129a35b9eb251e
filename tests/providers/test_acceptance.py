"""Which replies with no message id still mean that the vendor has the message."""

import pytest

from tests.support.sms import CONFIGS, offline_adapter
from tidings.providers.kit.http import Reply

EMAIL = {"from": "tidings@localhost", "api_key": "key"}
VENDORS = CONFIGS | {name: {"type": name, **EMAIL} for name in ("sendgrid", "resend")}


@pytest.mark.parametrize(
    ("name", "sure"),
    [("sendgrid", [202]), ("plivo", [202]), ("vonage", [202]), ("messagebird", [201]), ("twilio", []), ("resend", [])],
)
def test_only_the_vendors_own_status_is_an_acceptance_with_no_id_and_never_with_a_page(clock, name, sure):
    adapter = offline_adapter(VENDORS[name], clock)
    for status in (200, 201, 202, 204):
        bare, page = (adapter.read_reply(Reply(status, {}, body)) for body in (b"", b"<html>Please wait</html>"))
        assert (bare.kind, bare.vendor_id) == ("accepted" if status in sure else "unknown", None)
        assert page.kind == "unknown"
