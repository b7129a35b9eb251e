import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from tidings.model.decoding import from_json, from_text_fields, unread_items
from tidings.model.envelope import Envelope, read_envelope
from tidings.model.errors import Malformed, Refusal, TooLarge
from tidings.model.filters import SearchFilter
from tidings.model.limits import DATA_BYTES, DATA_DEPTH

JSON = st.recursive(
    st.none() | st.integers() | st.text('a",[]{}\\:'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a",['), inner, max_size=3),
    max_leaves=6,
)


def envelope(**fields):
    return json.dumps({"event_type": "e"} | fields).encode()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{}", "event_type: is required"),
        (envelope(prority="low"), "prority: unknown key; did you mean `priority`?"),
        (envelope(channels=["sms", "emial"]), "channels[1]: `emial` is not known; did you mean `email`?"),
        (envelope(recipients=["a", {"emial": ""}]), "recipients[1].emial: unknown key; did you mean `email`?"),
        (envelope(mode="x"), "mode: `x` is not known; choose from fallback, ordered, parallel"),
        (envelope(send_at="soon"), "send_at: must be a time with its zone, such as 2027-09-24T18:00:00Z"),
        (envelope(recipient={"id": 1}), "recipient.id: Expected `str`, got `int`"),
    ],
)
def test_a_refusal_names_the_field_and_the_mend(body, message):
    with pytest.raises(Refusal) as refused:
        read_envelope(body)
    assert str(refused.value) == message


def test_broken_json_is_reported_before_a_wrong_field_that_comes_first():
    with pytest.raises(Malformed):
        from_json(b'{"event_type": 1, "data": ', Envelope)


def test_text_fields_are_converted():
    assert from_text_fields({"since": "1970-01-01T01:00:00+01:00"}, SearchFilter).since.timestamp() == 0


def test_data_may_reach_its_limits_and_not_pass_them():
    def nested(levels):
        return {"a": nested(levels - 1)} if levels else 1

    widest = {"a": [[]] * (DATA_BYTES // 3 - 2)}
    largest = {"a": "é" * (DATA_BYTES // 2 - 4)}
    for data in (nested(DATA_DEPTH), widest, largest):
        assert read_envelope(envelope(data=data)).data == data
    with pytest.raises(Refusal, match=r"^data: is nested"):
        read_envelope(envelope(data=nested(DATA_DEPTH + 1)))
    with pytest.raises(TooLarge, match=r"^data: "):
        read_envelope(envelope(data={"a": largest["a"] + "x"}))


def test_punctuation_in_a_long_text_is_not_counted_as_values():
    html = '<a href="x">[{,\\' * 100_000
    assert read_envelope(envelope(content={"email": {"subject": "s", "html": html}})).content.email.html == html


@pytest.mark.parametrize(
    ("field", "around", "item"),
    [
        ("data", b'{"a":[%b]}', b"[]"),
        ("overrides", b'{"a":{"b":[%b]}}', b"{}"),
        ("content", b'{"webhook":{"body":{"a":[%b]}}}', b"[]"),
        ("channels", b"[%b]", b'"sms"'),
        ("recipients", b"[%b]", b"{}"),
        ("recipients", b'[{"attributes":{"a":[%b]}}]', b"[]"),
        ("recipient", b'{"webhooks":[%b]}', b'{"url":"http://a"}'),
        ("body", b'0,"data":{"a":[%b]},"data":{}', b"[]"),
    ],
)
def test_a_flood_of_tiny_items_is_refused_before_it_is_built(field, around, item):
    body = b'{"event_type":"e","%b":%b}' % (field.encode(), around % b",".join([item] * 250_000))
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=rf"^{field}: "):
            read_envelope(body)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < len(body) + 2**20


@given(st.lists(JSON, max_size=5))
def test_unread_items_are_the_arrays_own(items):
    assert [json.loads(bytes(each)) for each in unread_items("list", Raw(json.dumps(items)), 5)] == items


@given(JSON, JSON)
def test_a_lone_surrogate_is_traced_to_its_field_whatever_comes_before(earlier, beside):
    with pytest.raises(Malformed, match=r"^recipient: "):
        read_envelope(envelope(data={"a": earlier}, recipient={"attributes": {"a": beside, "b": "\udc00"}}))
