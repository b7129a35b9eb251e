import json
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import minijinja
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.templates.support import errors_of, library_of
from tidings.templates.library import RenderError
from tidings.templates.vocabulary import FILTERS, FUNCTIONS, LOCAL_FILTERS, TESTS

DATA = {
    "name": "Ada",
    "nothing": None,
    "price": 5.0,
    "numbers": [3, 1, 2],
    "order": {"id": 7, "items": ["tea"]},
    "user": {"plan": "pro"},
    "lines": [{"sku": "a", "n": 1}, {"sku": "b", "n": 2}],
    "key": "plan",
}


def library(source):
    return library_of({"sms": {"body": source}})


def errors(source):
    return errors_of({"sms": {"body": source}})


def render(source, **data):
    return library(source).render("t", "sms", data or DATA).content.body


def body(template, **data):
    return library_of({"webhook": {"body": template}}).render("t", "webhook", data).content.body


@pytest.mark.parametrize(("value", "text"), [([], "Ref []"), (0, "Ref 0"), ("", "Ref "), (False, "Ref False")])
def test_empty_and_zero_are_values(value, text):
    assert render("Ref {{ref}}", ref=value) == text


@pytest.mark.parametrize(
    "source",
    [
        "{{ ref }}",
        "{{ ref.id }}",
        "{% if ref %}{% endif %}",
        "{% for each in ref %}{% endfor %}",
        "{% set copy = ref %}",
        "{{ [name, ref] | join(' ') }}",
        "{{ numbers | join(ref) }}",
        "{{ {'a': ref} | tojson }}",
        "{{ {'a': ref} | urlencode }}",
        "{{ '{}'.format(ref) }}",
        "{{ name ~ ref }}",
        *(f"{{{{ ref | {name} }}}}" for name in sorted(FILTERS - {"d", "default", "money", "plural"})),
        "{{ ref | money('EUR') }}",
        "{{ price | money(ref) }}",
        "{{ ref | plural(other='items') }}",
    ],
)
def test_an_undefined_variable_is_an_error_that_names_it(source):
    with pytest.raises(RenderError, match=r"^templates\.t\.sms\.body: `ref` is undefined$"):
        render(source)


@pytest.mark.parametrize(
    "source",
    [
        "{{ lines | map(attribute='size') | join }}",
        "{{ lines | map(attribute='items') | join }}",
        "{{ [] | first | tojson }}",
        "{{ [] | first | e }}",
        "{{ user.get('size') | urlencode }}",
        "{{ user.size | default(other) | length }}",
        "{{ numbers[9] | tojson }}",
    ],
)
def test_what_a_filter_finds_missing_is_no_blank_either(source):
    with pytest.raises(RenderError, match="undefined"):
        render(source)


@pytest.mark.parametrize("source", ["{{ nothing }}", "{{ 'Hi ' ~ nothing }}", "{{ nothing | upper }}"])
def test_null_is_never_printed_as_a_word(source):
    with pytest.raises(RenderError, match="`nothing` is null"):
        render(source)


def test_an_error_gives_its_line_in_a_long_template():
    (error,) = errors("One\n{{ name\n}}{# {{ a | nope }}\n #}\n{{ name | uper }}")

    assert error.endswith("unknown filter `uper`; did you mean `upper`? (line 5 of the template)")


@pytest.mark.parametrize(
    "source",
    [
        "{{ ref | default('-') }} {{ user.size | d(0) }} {{ name | default(ref) }} {{ nothing | default('-', true) }}",
        "{{ ref | default(other) | default('last') }} {{ ref is defined }} {{ ref is not defined and name }}",
        "{% if ref is defined and ref %}a{% elif nothing %}b{% else %}c{% endif %}",
        "{{ numbers | length }} item{{ 's' if numbers | length != 1 }}{{ '!' if not name }}",
        "{{ price }} {{ price * 2 }} {{ -price | abs }} {{ 1.5e-3 }} {{ '%.2f' | format(price) }} {{ order.id // 2 }}",
        "{{ user[key] }} {{ user['plan'] }} {{ numbers[-1] }} {{ numbers[1:] }} {{ numbers.0 }} {{ name[:order.id] }}",
        "{{ order.items | join }} {% for k, v in user.items() %}{{ k }}={{ v }}{% endfor %} {{ user.get('x', name) }}",
        "{% for l in lines if l.n > 0 %}{{ loop.index }}{{ l.sku.upper() }}{{ loop.cycle('a', 'b') }}{% endfor %}",
        "{% for x in [[1], [2]] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}",
        "{% set ns = namespace(n=0) %}{% for l in lines %}{% set ns.n = ns.n + l.n %}{% endfor %}{{ ns.n }}",
        "{% set a, b = 1, name %}{% with c = a + 1, d = b %}{{ c }}{{ d }}{% endwith %}",
        "{% set block %}x{{ name }}{% endset %}{{ block }}{% filter upper %}{{ name }}{% endfilter %}",
        "{% macro hi(who, end='!', more=none) -%}\n {{ who }}{{ end }}\n{%- endmacro %}{{ hi(name, end='?') }}",
        "{% macro box(title) %}[{{ caller(1) }}]{% endmacro %}{% call(n) box() %}{{ n }}{{ name }}{% endcall %}",
        "a \n {%- set x = 1 -%} \n b {{- name -}} \n c {{+ x +}} d",
        "{% raw %}{{ ref | nope }}{% endraw %}{# {{ ref }} #}{{ '}} | nope \\' %}' }}{{ {'a': {'b': name}}}}",
        "{{ lines | selectattr('n', 'gt', 1) | map(attribute='sku') | map('upper') | join(', ') }}",
        "{{ order.id is divisibleby order.id }} {{ 3 is in numbers }} {{ 4 not in numbers }} {{ name is not none }}",
        "{{ nothing | tojson }} {{ order | tojson(indent=2) }} {{ range(3) | list }} {{ (numbers | sort)[0] }}",
        "{% set comma = joiner() %}{% for n in numbers %}{{ comma() }}{{ n }}{% endfor %} {{ dict(a=name).a }}",
    ],
)
def test_a_sound_template_renders_as_it_would_with_no_guards(source):
    assert errors(source) == []
    assert render(source) == minijinja.Environment().render_str(source, **DATA)
    mail = library_of({"email": {"subject": "", "html": source}}).render("t", "email", DATA).content
    assert unescape(mail.html) == unescape(minijinja.Environment().render_str(source, **DATA))


@given(st.text())
def test_any_text_is_literal_in_text_and_escaped_once_in_html(name):
    email = {"subject": "{{ name }}", "html": '<a title="{{ name | e }}">{{ name }}</a>', "text": "{{ name }}"}

    mail = library_of({"email": email}).render("t", "email", {"name": name}).content

    title, words = re.fullmatch(r'<a title="([^<>"]*)">([^<>"]*)</a>', mail.html).groups()
    assert mail.subject == mail.text == unescape(title) == unescape(words) == name


def test_only_the_html_of_an_email_is_escaped():
    assert body({"email": {"html": "<{{ a }}>"}}, a="&") == {"email": {"html": "<&>"}}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(JSON)
def test_a_whole_expression_in_a_json_body_keeps_its_value(value):
    rendered = body({"v": "{{ v }}", "in": ["{{ {'v': v} }}"], "text": "={{ v | tojson }}"}, v=value)

    assert json.loads(rendered.pop("text")[1:]) == value
    assert json.loads(msgspec.json.encode(rendered)) == {"v": value, "in": [{"v": value}]}


def test_views_and_safe_text_become_plain_json():
    assert body({"a": "{{ [d.keys(), 'x' | safe] }}"}, d={"k": 1}) == {"a": [["k"], "x"]}


def test_an_undefined_variable_is_no_null_in_a_json_body():
    with pytest.raises(RenderError, match=r"webhook\.body\.a: `ref` is undefined"):
        body({"a": "{{ {'ref': ref} }}"})


def test_data_may_use_any_name():
    names = ["self", "template_name", "items", "range", "namespace", "größe"]

    assert render(" ".join(f"{{{{ {name} }}}}" for name in names), **{name: name for name in names}).split() == names


@pytest.mark.parametrize(
    "expression",
    [
        *("user.items", "user.values ~ ''", "user['clear'] | tojson", "(user).copy", "numbers.pop", "user.__class__"),
        *("user.__class__()", "user.clear()", "numbers.append(1)", "numbers['append'](1)", "user | attr('clear')"),
        *("[user] | map(attribute='pop') | list", "'{0.__class__}'.format(user)", "debug()", "namespace", "range"),
    ],
)
def test_nothing_of_python_or_the_engine_shows_through(expression):
    with pytest.raises(RenderError):
        render(f"{{{{ {expression} }}}}")
    for key in ("html", "markdown"):
        with pytest.raises(RenderError):
            library_of({"email": {"subject": "", key: f"{{{{ {expression} }}}}"}}).render("t", "email", DATA)


def test_a_missing_key_named_like_a_method_takes_its_default():
    assert render("{{ user.items | default('none') }} {{ user.values is defined }}") == "none False"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{% if false %}{{ a | nope }}{% endif %}", "unknown filter `nope`"),
        ("{% filter uper %}{% endfilter %}", "unknown filter `uper`"),
        ("{{ a | map('uper') }}", "unknown filter `uper`"),
        ("{{ a | selectattr('b', 'equals', 1) }}", "unknown test `equals`"),
        ("{{ f(a is not nul) }}{% macro f(b) %}{% endmacro %}", "unknown test `nul`"),
        ("{{ rang(3) }}", "unknown function `rang`; did you mean `range`?"),
        ("{% include 'other' %}", "no partial is named `other`"),
        ("{{ a | money }}", "needs a currency"),
        ("{{ a | plural(one='item') }}", "needs `other`"),
        ("{% if a %}", "bad template syntax"),
    ],
)
def test_a_name_that_cannot_work_is_found_with_no_data(source, said):
    (error,) = errors(source)

    assert said in error


def test_the_vocabulary_is_the_engines_own_and_is_documented():
    page = (Path(__file__).parents[2] / "docs/templates.md").read_text()

    for names, test in ((FILTERS - LOCAL_FILTERS, "filter"), (TESTS, "test")):
        assert minijinja.eval_expr(f"names | reject('{test}') | list", names=list(names)) == []
    assert all(minijinja.eval_expr(f"{name} is defined") for name in FUNCTIONS)
    assert set(re.findall(r"`([^`\n]+)`", page)) >= FILTERS | TESTS | FUNCTIONS


def test_one_render_leaves_nothing_for_the_next():
    templates = library("{% if first %}{% set left = 1 %}{{ 'x' * n }}{% endif %}{{ left is defined }}")

    for _ in range(3):
        assert templates.render("t", "sms", {"first": True, "n": 5_000_000}).content.body.endswith("xTrue")
    with pytest.raises(RenderError):
        templates.render("t", "sms", {"first": True, "n": 9_000_000})
    assert templates.render("t", "sms", {"first": False}).content.body == "False"


def growing(start, step, times=60):
    return (
        f"{{% set ns = namespace(v={start}) %}}{{% for _ in range({times}) %}}{{% set ns.v = {step} %}}{{% endfor %}}"
    )


RUNAWAYS = {
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "too much work",
    "{% for a in range(99999) %}" + "x" * 10_000 + "{% endfor %}": "too much work",
    "{% for a in range(99999) %}{{ page }}{% endfor %}": "prints or sets more than",
    "{{ range(10**9) | list }}": "too many elements",
    "{{ 'a' * 10**10 }}": "too much work",
    "{{ page | replace('', page) | replace('', page) }}": "too much work",
    "{{ '%9999999999s' | format('a') }}": "too much work",
    "{{ [1] | tojson(10**10) }}": "an indent from 0 to 8",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "recursion limit",
    "{% macro f(a) %}{{ f(a + a) }}{% endmacro %}{{ f([1]) }}": "a variable that it sets",
    "{% set ns = namespace() %}{% set ns.v = ns %}{{ ns.v }}": "use it only as `ns.name`",
    "{% set a = [1] %}" + "{% set a = a + a %}" * 60: "a variable that it sets",
    growing("'ab'", "ns.v ~ ns.v"): "a variable that it sets",
    growing("[1]", "[ns.v, ns.v]") + "{{ ns.v }}": "a variable that it sets",
    growing("[1]", "[ns.v]", 90_000) + "{{ ns.v }}": "levels deep",
}
CAPPED = """
import json, resource, sys
from tidings.config.templates import Catalog, Template
from tidings.model.content import SmsContent
from tidings.templates.library import Library, RenderError

resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
for source in json.load(sys.stdin):
    try:
        Library(Catalog({"t": Template(sms=SmsContent(source))})).render("t", "sms", {"page": "x" * 4000})
        print("rendered")
    except RenderError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_a_runaway_template_is_stopped_within_a_memory_cap():
    command, sources = [sys.executable, "-c", CAPPED], json.dumps(list(RUNAWAYS))

    errors = subprocess.run(command, input=sources, capture_output=True, text=True, timeout=60, check=True).stdout

    for error, said in zip(errors.splitlines(), RUNAWAYS.values(), strict=True):
        assert said in error


@pytest.mark.parametrize(
    ("channel", "part"),
    [
        ("whatsapp", {"template": "order_ok", "parameters": ["{{ a }}", "fixed"], "button": "{{ a }}"}),
        ("whatsapp", {"body": "Hi {{ a }}"}),
        ("voice", {"say": "Hi {{ a }}", "acknowledge": "Press a key, {{ a }}", "language": "en-GB"}),
        ("chat", {"title": "{{ a }}", "body": "Hi {{ a }}"}),
    ],
)
def test_whatsapp_voice_and_chat_get_their_values_as_they_are(channel, part):
    content = library_of({channel: part}).render("t", channel, {"a": "D'Arcy & <Bo>"}).content

    assert msgspec.to_builtins(content) == json.loads(json.dumps(part).replace("{{ a }}", "D'Arcy & <Bo>"))


def test_text_that_looks_like_the_name_of_a_builtin_is_text():
    text = "minijinja::functions::builtins::range"
    library = library_of({"sms": {"body": "{{ data['q'] }} {{ range }}"}})

    assert library.render("t", "sms", {"data": {"q": text}, "range": text}).content.body == f"{text} {text}"
