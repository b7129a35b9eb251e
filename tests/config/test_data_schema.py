import json
import socket

import pytest

from tidings.model.errors import Refusal

CONFIG = "providers:\n  hooks: {type: webhook}\nworkflows:\n  order.paid:\n    channels: [webhook]\n    schema: "
YAML = """
      required: [items]
      additionalProperties: false
      properties:
        note: {type: [string, null], maxLength: 5}
        email: {format: email}
        zip: {enum: ["007", 7, NO]}
        tags: {propertyNames: {maxLength: 2}, additionalProperties: {maximum: 1e3}}
        upload: {properties: {file: {type: string}}}
        items: {type: array, uniqueItems: true, items: {$ref: "#/$defs/item"}}
      $defs:
        item: {required: [sku], properties: {sku: {pattern: "^[A-Z]+$"}}}
"""


@pytest.fixture
def schema(load):
    return lambda source: load(CONFIG + source).config.data_schema("order.paid")


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({"items": [{"sku": "A"}, {"sku": "B"}, {"sku": "secret"}]}, "data.items[2].sku"),
        ({"items": [{"name": "secret"}]}, "data.items[0].sku"),
        ({"items": [{"sku": "A", "a": "secret"}] * 2}, "data.items"),
        ({"items": "secret"}, "data.items"),
        ({"note": "secret"}, "data.note"),
        ({"email": "secret"}, "data.email"),
        ({"zip": "secret"}, "data.zip"),
        ({"tags": {"secret": 1}}, "data.tags"),
        ({"tags": {"0": 1001}}, "data.tags.0"),
        ({"upload": {"file": ["secret"]}}, "data.upload.file"),
        ({"other": "secret"}, "data.other"),
    ],
)
def test_a_refusal_names_the_field_and_does_not_quote_the_value(schema, data, field):
    with pytest.raises(Refusal) as refused:
        schema(YAML).check({"items": []} | data)

    assert refused.value.field == field
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("place", ["inline", "order.yaml", "order.json"])
def test_a_schema_keeps_its_types_wherever_it_is_written(load, schema, tmp_path, place):
    inline = load(CONFIG + YAML).config.workflows["order.paid"].schema
    (tmp_path / "order.yaml").write_text(YAML)
    (tmp_path / "order.json").write_text(json.dumps(inline, indent="\t"))

    compiled = schema(YAML if place == "inline" else f"{{file: {place}}}")

    for code in ("007", 7, "NO"):
        compiled.check({"items": [], "note": None, "zip": code})
    with pytest.raises(Refusal, match=r"data\.zip"):
        compiled.check({"items": [], "zip": "7"})


def test_a_workflow_may_have_schema_in_its_name(load):
    source = "providers: {h: {type: webhook}}\nworkflows: {db.schema: {channels: [webhook], template: 1}}\n"

    assert load(source + "templates: {1: {}}").config.workflows["db.schema"].template == "1"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\n      properties:\n        a: {type: strng}", "8: workflows.order.paid.schema.properties.a.type: is not v"),
        ("{pattern: '('}", "6: workflows.order.paid.schema"),
        ("{$ref: '#/$defs/nope'}", "6: workflows.order.paid.schema: a reference must point inside"),
        ("{file: nope.json}", "6: workflows.order.paid.schema: cannot read"),
        ("{file: broken.json}", "6: workflows.order.paid.schema: its file cannot be parsed"),
        ("order.json", "6: workflows.order.paid.schema: expected keys and values"),
    ],
)
def test_a_bad_schema_is_found_by_the_check(problems, tmp_path, source, said):
    (tmp_path / "broken.json").write_text("{")

    (problem,) = problems(CONFIG + source)

    assert problem.startswith(said)


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
def test_a_reference_is_never_fetched_or_read(problems, tmp_path, keyword):
    (other := tmp_path / "other.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)

        for place in (f"http://127.0.0.1:{server.getsockname()[1]}/other.json", other.as_uri()):
            (problem,) = problems(CONFIG + json.dumps({keyword: place}))
            assert "must point inside the schema" in problem

        with pytest.raises(BlockingIOError):
            server.accept()
