from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.config.document import BadConfig, parse_document
from tidings.services.check import check

GOOD = """\
public_url: https://notify.example.com
providers:
  twilio:
    type: twilio
    account_sid: AC1
    auth_token: hunter2
    from: "+15005550006"
    timeout: 10s
  apple: {type: apns, team_id: TEAMID1234, key_id: KEYID12345, key: {file: AuthKey.p8}, topic: com.example.app}
  relay: {type: smtp, host: smtp.example.com, port: 587, tls: starttls, from: hi@example.com}
channels:
  sms: {providers: [twilio]}
workflows:
  login.code:
    template: code
    channels: [sms, email]
    mode: fallback
templates:
  code:
    sms:
      body: Your code is {{ code }}
    email: {subject: Your code, text: "{{ code }}"}
"""
BODY = "Your code is {{ code }}"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "mend"),
    [
        ("workflows:", "workflow:", 13, "workflow: unknown key; did you mean `workflows`?"),
        ("auth_token", "auth_tokn", 6, "providers.twilio.auth_tokn: unknown key; did you mean `auth_token`?"),
        ("mode: fallback", "mode: paralel", 17, "mode: `paralel` is not known; did you mean `parallel`?"),
        ("[sms, email]", "[sms, emial]", 16, "did you mean `email`?"),
        ("  sms: {providers", "  text: {providers", 12, "unknown channel; choose from"),
        ("type: twilio", "type: twillio", 4, "unknown provider type `twillio`; did you mean `twilio`?"),
        ("    type: twilio\n", "", 3, "providers.twilio.type: is required"),
        ("[twilio]", "[twilo]", 12, "did you mean `twilio`?"),
        ("[twilio]", "[relay]", 12, "does not send sms"),
        ("template: code", "template: cod", 15, "did you mean `code`?"),
        ("hunter2", "${TOKEN}", 6, "the environment variable TOKEN is not set; set it"),
        ("hunter2", "${TOKEN:-x}", 6, "takes no default; write ${TOKEN}"),
        ("hunter2", "!env TOKEN", 6, "${NAME} reads the environment"),
        ("hunter2", "", 6, "has no value; expected text"),
        ("10s", "10", 8, "write it like 250ms, 30s"),
        ("587", "smtp", 10, "port: expected a whole number"),
        ("[sms, email]", "sms", 16, "expected a list, such as [a, b]"),
        ("AuthKey.p8", "Missing.p8", 9, "Missing.p8: No such file or directory; a path starts from the config's"),
        ("AuthKey.p8", "firebase.json", 9, "expected the text of Apple's .p8 file"),
        ("{file: AuthKey.p8}", "AuthKey.p8", 9, "`{file: AuthKey.p8}` reads one"),
        ("{file: AuthKey.p8}", "{file: [a]}", 9, "`file` takes a path"),
        ("timeout: 10s", "account_sid: AC2", 8, "is already set on line 5; remove one"),
        ("    timeout", "\ttimeout", 8, "use spaces, not tabs"),
        ("AC1", "AC1\n    cost:\xa01", 7, "replace the no-break space"),
        ("    timeout", "   timeout", 8, "check the indentation"),
        (BODY, "{{ code }}", 21, "put quotes round a value that starts with {{"),
        (BODY, "{{ code }} is your code", 21, "put quotes round"),
        (BODY, "{% if a %}b{% endif %}", 21, "put quotes round"),
        (BODY, "Code: 1", 21, "put quotes round a value that holds `: `"),
        (BODY, r'"C:\dir"', 21, "single quotes"),
        (BODY, r'"\ud83d"', 21, "type the character itself"),
        ("smtp.example.com", "${HOST}", 10, "put quotes round a value that holds ${...}"),
        ("subject: Your code", "subject: Hello, you", 22, "quotes round a value with a comma"),
        ("[sms, email]", "[sms, push]", 16, "add a `push` part to the template `code`"),
        ("[sms, email]", "[sms, webhook]", 16, "no provider sends webhook; add one"),
        ("sms: {providers: [twilio]}", "email: {confirm_within: 1m}", 12, "no provider of email gives receipts"),
        (BODY, "Your code is {{ code }", 21, "templates.code.sms.body: bad template syntax"),
        (BODY, "Code {{ code | uper }}", 21, "unknown filter `uper`; did you mean `upper`?"),
        (BODY, "A {% if code is defind %}{% endif %}", 21, "unknown test `defind`; did you mean `defined`?"),
    ],
)
def test_an_error_gives_its_file_its_line_and_the_mend(problems, right, wrong, line, mend):
    (problem,) = problems(GOOD.replace(right, wrong, 1))

    assert problem.startswith(f"{line}: ")
    assert mend in problem


def test_confirm_within_needs_an_address_that_receipts_can_come_to(load, problems):
    confirming = GOOD.replace("mode: fallback", "confirm_within: 20s")

    assert load(confirming).warnings == []
    assert problems(f"#{confirming}") == [
        "17: workflows.login.code.confirm_within: no receipt can come;"
        " set `public_url`, so that vendors can reach /callbacks"
    ]


@pytest.mark.parametrize(
    ("edits", "lines"),
    [
        (
            {"AC1": "${SID}", "hunter2": "${TOKEN}", "timeout": "timeot", "starttls": "ssl", "mode": "mod"},
            "5 6 8 10 17",
        ),
        ({"timeout: 10s": "account_sid: AC2", "AuthKey": "Missing", BODY: "{{ code }}"}, "8 9 21"),
        ({"[twilio]": "[twilo]", BODY: "A {{ a | uper }} {{ b | lowr }}", '"{{ code }}"': '"{{"'}, "12 21 21 22"),
    ],
)
def test_several_errors_are_reported_at_once_in_order(problems, edits, lines):
    source = GOOD
    for right, wrong in edits.items():
        source = source.replace(right, wrong)

    assert [problem.partition(":")[0] for problem in problems(source)] == lines.split()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("hunter2", "*hunter2"),
        ("hunter2", "!hunter2"),
        ("hunter2", "!hunter2!x"),
        ("hunter2", '"hunter2'),
        ("hunter2", "[hunter2]"),
        ("auth_token: hunter2", "auth_token:hunter2"),
        ("port: 587", "password:hunter2"),
        ("port: 587", "password: x,hunter2"),
        ("10s", "${SECRET}"),
        ("starttls", '"${SECRET}"'),
        ("type: twilio", "type: ${SECRET}"),
        ("timeout: 10s", "ca_file: ${SECRET}"),
        ("timeout: 10s", "ca_file: {file: AuthKey.p8}"),
        ("starttls", "{file: AuthKey.p8}"),
        ("{file: AuthKey.p8}", '"${SECRET}"'),
        ("https://notify.example.com", "${SECRET}"),
    ],
)
def test_no_error_echoes_a_secret(problems, key_files, right, wrong):
    report = "\n".join(problems(GOOD.replace(right, wrong, 1), SECRET="hunter2"))

    assert "hunter2" not in report
    assert key_files["AuthKey.p8"].splitlines()[1][:20] not in report


def alias_bomb():
    levels = (f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 12))
    return "\n".join(["a0: &a0 x", *levels])


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (b"retention: 1d\n# caf\xe9\n", "2: invalid continuation byte; save the file as plain UTF-8"),
        ("- a\n- b\n", "expected keys such as `providers:`"),
        ("retention: 1d\n---\nretention: 2d\n", "2: not valid YAML"),
        ("providers: &a {x: *a}", "refer to itself"),
        ("providers: " + "[" * 600, "go too deep"),
        (r'retention: "\UFFFFFFFF"', "names no character"),
        (alias_bomb(), "its aliases make over"),
    ],
    ids=["latin-1", "list", "two documents", "cycle", "deep", "escape", "aliases"],
)
def test_a_file_that_is_no_config_gets_one_line(problems, source, said):
    (problem,) = problems(source)

    assert said in problem


STARTER = files("tidings.cli").joinpath("starter.yaml").read_text()
DAMAGE = st.tuples(
    st.integers(0, len(STARTER)), st.integers(0, 9), st.text("{}[]:,-#&*!|>'\"%$<?\\ \n\ta0", max_size=3)
)


@given(st.lists(DAMAGE, min_size=1, max_size=3))
def test_a_damaged_config_loads_or_is_refused_at_one_of_its_lines(damages):
    source = STARTER
    for at, removed, typed in damages:
        source = source[:at] + typed + source[at + removed :]
    lines = []

    try:
        check(parse_document(source.encode(), "t.yaml", Path()), {})
    except BadConfig as refused:
        lines = [problem.line for problem in refused.problems]

    assert all(1 <= line <= source.count("\n") + 1 for line in lines)
