"""Reading files, with no server."""

import csv
import io
import re
from datetime import datetime, time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.cli import Failure
from tidings.cli.roster import cells, exporting, values
from tidings.cli.roster.headings import Hints, chosen_columns
from tidings.cli.roster.layout import Layout
from tidings.cli.roster.sources import open_source
from tidings.model.errors import Refusal

ZOE = {"id": "007", "name": "Zoë Day", "email": "zoe@example.com"}


@pytest.fixture
def read(tmp_path):
    """Each row's profile, or its line and why it is refused."""

    def read(content, **hints):
        path, found = tmp_path / "people", []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_source(path, Hints(**hints)) as source:
            for line, row in source.rows:
                try:
                    found.append(source.profile(row))
                except Refusal as refusal:
                    found.append(f"{line} {refusal}")
        return found

    return read


def workbook(formats=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cell, pattern in formats:
        sheet[cell].number_format = pattern
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,name,email\r\n007,Zoë Day,zoe@example.com\r\n",
        "User ID;Full Name;E-Mail\r007;Zoë Day;zoe@example.com",
        "sep=:\nID:NAME:EMAIL\n007:Zoë Day:zoe@example.com\n",
        "Staff, by id\n\t\t\n\tuserId\tFirst name\tSurname\tEmail Address\t\n\n\t007\tZoë\tDay\tzoe@example.com\t\n",
        ' id | name | email | phone\n 007 | "Zoë Day" | zoe@example.com\u00a0| N/A\n',
        'id,name,"E-mail\naddress"\n="007",Zoë Day,zoe@example.com\nid,name,"E-mail\naddress"\n',
        '\ufeff\n{"user_id": "007", "name": "Zoë Day", "Email": "zoe@example.com", "phone": null, "locale": ""}\r\n\n',
        workbook([("A4", "000")], Notes=[["Read me"]], People=[["Staff"], [], list(ZOE), [7, *list(ZOE.values())[1:]]]),
    ],
    ids=["bom", "semicolons", "sep line", "title and gaps", "padding", "joined", "json lines", "workbook"],
)
def test_a_file_is_read_however_it_was_saved(read, content):
    assert read(content) == [ZOE]


def test_columns_become_fields_choices_devices_and_attributes(read):
    row = {
        "id": "a",
        "Country": "United Kingdom",
        "Quiet hours": "10 pm - 7:00",
        "Push token": "t1",
        "Platform": "Android",
        "SMS opt-out": "Yes",
        "Allow voice": "y",
        "Marketing email unsubscribed": "unsubscribed",
        "Marketing consent": "TRUE",
        "Consent source": "fair",
        "Marketing consent date": "31/01/2026 9:30 PM",
        "Plan name": "pro",
    }

    assert read(f"{','.join(row)}\n{','.join(row.values())}") == [
        {
            "id": "a",
            "country": "GB",
            "quiet_hours": {"start": "22:00", "end": "07:00"},
            "devices": [{"platform": "fcm", "token": "t1"}],
            "preferences": {"channels": {"sms": False, "voice": True}, "categories": {"marketing": {"email": False}}},
            "consents": [
                {"category": "marketing", "granted": True, "source": "fair", "at": "2026-01-31T21:30:00+00:00"}
            ],
            "attributes": {"plan_name": "pro"},
        }
    ]


def test_a_workbooks_numbers_and_times_are_read_as_they_show(read):
    header = ["id", "phone", "quiet start", "quiet end", "joined"]
    rows = [header, [42, 12025550143, time(22), time(7), datetime(2026, 1, 2)], [1.2345678901234567e18]]

    first, second = read(workbook([("A2", '"C-"0000'), ("B2", r"\+0")], People=rows))

    assert (first["id"], first["phone"], first["attributes"]) == ("C-0042", "+12025550143", {"joined": "2026-01-02"})
    assert first["quiet_hours"] == {"start": "22:00", "end": "07:00"}
    assert "lost digits" in second


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,Mobile\na,1.41556E+10", "2 Mobile: a spreadsheet turned it into the number 1.41556E+10"),
        ("id;name\n1,23457E+17;A", "2 id: a spreadsheet turned it"),
        ('id,name\na,"two\nlines"\nb,Day, Zoe', "4 has a value beyond the last heading"),
        ("id,name\n,A", "2 id: is required"),
        ("id,name\nTotal,3", "2 looks like a total"),
        ("id,name\n(3 rows)", "2 looks like a total or a note"),
        ("id,consent date\na,46085", "2 consent date: 46085 is a spreadsheet's count of days"),
        ("id,sms\na,maybe", "2 sms: `maybe` is neither yes nor no"),
        ("id,news consent\na,yes", "2 consents: a consent needs its source"),
        ("id,consent date\na,01/02/2027", "2 consent date: 01/02/2027 could be day first or month first"),
        ("id,device token\na,t", "2 devices: a device token needs its platform"),
        ('{"id": 1}\n{"id": ', "2 is not one JSON object"),
    ],
)
def test_a_row_that_cannot_be_read_surely_is_refused_with_its_line_and_cause(read, content, cause):
    assert read(content)[-1].startswith(cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,phone,phone\na,,+12025550143", "two columns are for phone: `phone` (column 2) and `phone` (column 3)"),
        ("id,Phone,Mobile\n", "--column 'Mobile=attribute'"),
        ("id,Unsubscribed\n", "looks like people's choice, but not of what"),
        ("email,name\n", "the likeliest is: email, name. Add a header, or name the column with --id-column"),
        ("id,name\na,Zoë".encode("cp1252"), "is not UTF-8"),
        ("id,name\na,A".encode("utf-16-le"), "--encoding"),
        ('id,name\na,"Zoe\nb,Bo\n', "line 2 opens a quote"),
        ('[{"id": "a"}]', "not JSON Lines"),
        ("\n", "is empty"),
        (b"PK\x03\x04junk", "not an .xlsx workbook"),
        (workbook(New=[["id"]], Old=[["id"]]), "`New`, `Old`. Choose one with --sheet"),
    ],
    ids=range(11),
)
def test_an_ambiguous_file_stops_with_the_cause(read, content, cause):
    with pytest.raises(Failure, match=re.escape(cause)):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    dated = "id,news consent,consent date\na,yes,01/02/2026"
    columns = chosen_columns(["phone=ignore", "Unsubscribed=email opt out"])

    assert read("id,name,email\n007,Zoë Day,zoe@example.com".encode("utf-16"), encoding="utf-16") == [ZOE]
    assert read(workbook(New=[["id"], ["n"]], Old=[["id"], ["o"]]), sheet="Old") == [{"id": "o"}]
    assert read("\ufeffemail,name\na@b.example,A", id_column="Email") == [
        {"id": "a@b.example", "email": "a@b.example", "name": "A"}
    ]
    assert read("id,Phone,Mobile,Unsubscribed\na,1,2,x", columns=columns) == [
        {"id": "a", "phone": "2", "preferences": {"channels": {"email": False}}}
    ]
    for order, day in (("dmy", "2026-02-01"), ("mdy", "2026-01-02")):
        assert read(dated, date_order=order, consent_source="fair")[0]["consents"][0]["at"].startswith(day)


TRICKY = st.lists(st.sampled_from([*"'\"=+-@;,\t\n 017Ea#", "NULL", "Total", "1E+5"]), max_size=5).map("".join)


@given(TRICKY.filter(bool), st.none() | TRICKY | st.text(), st.none() | TRICKY)
def test_any_exported_text_is_no_formula_and_comes_back_the_same(recipient_id, name, note):
    profile = {"id": recipient_id, "name": name, "attributes": note and {"note": note}}
    profile = {key: value for key, value in profile.items() if value or (key, value) == ("name", "")}
    exporting.write_csv([profile], file := io.StringIO(newline=""))

    header, row = csv.reader(io.StringIO(file.getvalue(), newline=""))

    assert Layout(header, Hints()).profile(row) == profile
    assert not any(re.search(r"(^|[;\t\n])\s*[=+\-@]|^0\d+$", cell) for cell in row)


def test_an_apostrophe_that_guards_nothing_stays():
    assert [cells.read(each) for each in ("'t Hooft", "'+1 202", "'007")] == ["'t Hooft", "+1 202", "007"]


def test_quiet_hours_with_a_huge_gap_are_read():
    assert values.quiet_hours(f"22:00{' ' * 500_000}to 7:00") == {"start": "22:00", "end": "07:00"}
    with pytest.raises(ValueError, match="two times"):
        values.quiet_hours(f"1{' ' * 500_000}2")
