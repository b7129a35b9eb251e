import pytest

BASE = """\
public_url: https://notify.example.com
providers:
  twilio: {type: twilio, account_sid: AC1, auth_token: t, from: "+15005550006"}
  plivo: {type: plivo, auth_id: MA1, auth_token: t, from: "+15005550007"}
  relay: {type: smtp, host: smtp.example.com, from: hi@example.com}
"""


@pytest.mark.parametrize(
    ("workflow", "field", "said"),
    [
        ("channels: [email, sms], until: delivered, within: 1m", "until", "email gives no delivery receipts"),
        ("channels: [sms, email], until: delivered", "until", "without `within`"),
        ("channels: [sms, email], within: 5m, expires_in: 5m", "within", "expires before its last channel"),
        ("channels: [sms, email], mode: parallel, within: 1m", "within", "no effect in parallel mode"),
        ("channels: [sms, email], mode: ordered, until: delivered", "until", "no effect in ordered mode"),
        ("channels: [sms], within: 1m", "within", "no effect with one channel"),
        ("channels: [sms], confirm_within: 5m, expires_in: 1m", "confirm_within", "expires before"),
    ],
)
def test_a_chain_that_cannot_do_what_it_seems_to_gets_a_warning(load, workflow, field, said):
    (warning,) = load(f"{BASE}workflows:\n  w: {{{workflow}}}").warnings

    assert (warning.line, warning.field) == (7, f"workflows.w.{field}")
    assert said in warning.detail


def test_a_sound_chain_gets_none(load):
    workflow = "{channels: [sms, email], until: delivered, within: 1m, confirm_within: 20s, expires_in: 5m}"

    assert load(f"{BASE}workflows:\n  w: {workflow}").warnings == []


@pytest.mark.parametrize(
    ("source", "field", "said"),
    [
        (f"{BASE}channels: {{sms: {{providers: [twilio]}}}}", "providers.plivo", "never used"),
        (f"{BASE}channels: {{sms: {{order: cost}}}}", "channels.sms.order", "have a `cost`"),
        (f"#{BASE}", "public_url", "no delivery receipts arrive"),
        (BASE.replace("notify.example.com", "localhost"), "public_url", "cannot reach a loopback address"),
    ],
    ids=["unlisted", "no costs", "no public_url", "loopback"],
)
def test_a_setting_with_no_effect_gets_a_warning(load, source, field, said):
    (warning,) = load(source).warnings

    assert warning.field == field
    assert said in warning.detail
