import json

import pytest

SMS = "providers:\n  sms: {type: twilio, account_sid: AC1, auth_token: t, from: +15005550006}\n"


def test_scalars_stay_as_typed_until_their_field_is_known(load):
    config = load(f"default_region: NO\n{SMS.replace('token: t', 'token: 007')}").config

    assert (config.default_region, config.providers["sms"].auth_token) == ("NO", "007")
    assert config.providers["sms"].from_ == "+15005550006"


def test_the_environment_fills_values_of_any_type_and_is_not_read_as_yaml(load):
    source = SMS.replace("token: t", 'token: "${TOKEN}", concurrency: "${N}", rate: "${N}/s"')

    checked = load(source, TOKEN="a: b # ${N}", N="7")

    provider = checked.config.providers["sms"]
    assert (provider.auth_token, provider.concurrency, provider.rate) == ("a: b # ${N}", 7, 7)
    assert checked.document.values["providers"]["sms"]["auth_token"] == "${TOKEN}"


def test_dollars_in_text_and_in_files_stay(load, tmp_path):
    (tmp_path / "mail.txt").write_bytes(b"\xef\xbb\xbf${HOME} $${HOME} ${A:-b}\r\nBye\r\n")

    config = load('templates: {t: {email: {subject: "$${HOME} ${{ amount }}", text: {file: mail.txt}}}}').config

    email = config.templates["t"].email
    assert (email.subject, email.text) == ("${HOME} ${{ amount }}", "${HOME} $${HOME} ${A:-b}\nBye")


def test_anchors_share_settings(load):
    config = load("providers:\n  a: &a {type: webhook, timeout: 3s, cost: 1}\n  b: {<<: *a, cost: 2}").config

    assert (config.providers["b"].timeout, config.providers["b"].cost) == (3, 2)


def test_a_json_body_keeps_the_types_of_its_literals(load):
    config = load('templates: {t: {webhook: {body: {a: 1, b: "1", c: true, d: null, e: 007, f: {file: x}}}}}').config

    assert config.templates["t"].webhook.body == {
        "a": 1,
        "b": "1",
        "c": True,
        "d": None,
        "e": "007",
        "f": {"file": "x"},
    }


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}...\n".encode(),
        lambda text: json.dumps({"templates": {"t": {"sms": {"body": "Grüße 🎉"}}}}).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "markers", "json"],
)
def test_it_reads_the_same_however_it_was_saved(load, save):
    assert load(save("templates:\n  t:\n    sms:\n      body: Grüße 🎉\n")).config.templates["t"].sms.body == "Grüße 🎉"


@pytest.mark.parametrize("source", ["", "# Nothing yet.\n", "---\n", "providers:\nworkflows:\n"])
def test_an_empty_config_has_the_defaults(load, source):
    config = load(source).config

    assert (config.providers, config.retention) == ({}, 30 * 86400)
