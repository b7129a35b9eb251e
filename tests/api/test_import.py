import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phonenumbers import PhoneNumberFormat as Format

from tests.api.helpers import ADA, refusal, stored
from tests.support.marks import only_sqlite
from tidings.model.addresses import normal_email, normal_phone, parsed_email, parsed_phone
from tidings.model.errors import Refusal
from tidings.model.limits import IMPORT_ITEMS
from tidings.services.importing import ITEMS_A_TRANSACTION

IMPORT = "/v1/recipients/import"
REGIONS = sorted(phonenumbers.SUPPORTED_REGIONS)


async def imported(world, *profiles, **options):
    reply = await world.call("POST", IMPORT, {"recipients": profiles} | options)
    rejected = [(each["index"], each["field"]) for each in reply["rejected"]]
    return reply["created"], reply["updated"], reply["unchanged"], rejected


async def test_each_item_is_counted_or_rejected_on_its_own(world):
    await world.start("twilio")
    ada = await world.call("GET", ADA)
    early = {"category": "general", "source": "form", "at": "2999-01-01T00:00:00Z"}

    result = await imported(
        world,
        {"id": "import", "email": "Grace@Example.com"},
        {"id": "b", "consents": [early]},
        {"id": "c", "email": "nobody"},
        {"name": "No id"},
        7,
        {"id": "ada", "phone": ada["phone"]},
        {"id": "ada", "name": "Ada"},
        {"id": "d", "preferences": {"categories": {"markting": {"sms": False}}}},
    )

    assert result == (1, 1, 1, [(1, "at"), (2, "email"), (3, "id"), (4, None), (7, "preferences.categories.markting")])
    assert await world.call("GET", ADA) == ada | {"name": "Ada"}
    assert (await world.call("GET", "/v1/recipients/import"))["email"] == "Grace@example.com"
    assert [each["id"] for each in (await world.call("GET", "/v1/recipients"))["items"]] == ["ada", "import"]


async def test_a_repeated_id_is_merged_in_order_and_a_dry_run_counts_the_same(world):
    await world.start("twilio")
    others = [{"id": f"user_{n}"} for n in range(ITEMS_A_TRANSACTION)]
    profiles = [
        {"id": "g", "name": "G", "locale": "de"},
        {"id": "g", "name": "Gr"},
        *others,
        {"id": "g", "name": "Grace"},
    ]
    before = await stored(world)

    rehearsed = await imported(world, *profiles, dry_run=True)
    assert await stored(world) == before

    assert await imported(world, *profiles) == rehearsed == (len(others) + 1, 2, 0, [])
    grace = await world.call("GET", "/v1/recipients/g")
    assert (grace["name"], grace["locale"]) == ("Grace", "de")


async def test_it_lifts_no_opt_out_and_is_named_in_the_history(world):
    await world.start("twilio", categories={"marketing": {"consent": "opt_in"}})
    await world.call("PUT", f"{ADA}/preferences", {"channels": {"sms": False}})
    await world.call("POST", f"{ADA}/consents", {"category": "marketing", "source": "page", "granted": False})
    choices = {
        "preferences": {"channels": {"sms": True, "email": False}},
        "consents": [{"category": "marketing", "source": "old list"}],
    }

    await imported(world, {"id": "ada"} | choices)

    ada, newest = await world.call("GET", ADA), (await world.call("GET", f"{ADA}/history"))["items"][0]
    assert ada["preferences"]["channels"] == {"sms": False, "email": False}
    assert [each["granted"] for each in ada["consents"]] == [False]
    assert (newest["source"], newest["channel"], newest["allowed"]) == ("import", "email", False)


async def test_it_revives_no_dead_endpoint_and_no_erased_person(world):
    await world.start("webhook")
    world.webhook.misbehave(status=410, times=1)
    await world.notify()
    await world.add("grace")
    await world.call("DELETE", "/v1/recipients/grace")
    profiles = {"id": "ada", "webhooks": [world.webhook.endpoint("ada")]}, {"id": "grace"}

    assert await imported(world, *profiles, dry_run=True) == await imported(world, *profiles) == (0, 0, 1, [(1, "id")])
    assert (await world.call("GET", ADA))["webhooks"][0]["disabled"]


@only_sqlite
async def test_a_local_number_is_read_by_the_profile_then_the_request_then_the_config(world):
    await world.start("twilio", default_region="US")

    await imported(world, {"id": "x", "phone": "202 555 0143"})
    local = {"id": "y", "phone": "020 7946 0018"}, {"id": "z", "phone": "0491 570 156", "country": "au"}
    await imported(world, *local, default_region="gb")

    phones = [each["phone"] for each in (await world.call("GET", "/v1/recipients"))["items"][1:]]
    assert phones == ["+12025550143", "+442079460018", "+61491570156"]


@only_sqlite
async def test_a_request_that_is_wrong_as_a_whole_is_refused(world):
    await world.start("twilio")

    for body, field in (
        ({"recipients": [{"id": "a"}] * (IMPORT_ITEMS + 1)}, "recipients"),
        ({"recipients": [], "dryrun": True}, "dryrun"),
        ({"recipients": [], "default_region": "XX"}, "default_region"),
    ):
        assert refusal(await world.request("POST", IMPORT, body)) == (422, field)


def outcome(normal, *args):
    try:
        return normal(*args)
    except Refusal as error:
        return ("refused", error.detail)


@pytest.mark.parametrize("kind", ["MOBILE", "FIXED_LINE", "TOLL_FREE"])
def test_the_quick_reading_agrees_with_the_library_on_every_countrys_example(kind):
    for region in REGIONS:
        if number := phonenumbers.example_number_for_type(region, getattr(phonenumbers.PhoneNumberType, kind)):
            local, full = (phonenumbers.format_number(number, form) for form in (Format.NATIONAL, Format.INTERNATIONAL))
            for text in (local, full, full[1:], f"00{full[1:]}", f"+{number.country_code} {local}"):
                for typed in (text, text[:-1], f"{text}7"):
                    assert outcome(normal_phone, typed, region) == outcome(parsed_phone, typed, region), typed


@settings(max_examples=500)
@given(st.sampled_from(REGIONS), st.sampled_from(["", "0", "1", "+{}", "+{} 0", "+{} 1", "{}", "+"]), st.data())
def test_the_quick_reading_of_a_phone_agrees_with_the_library(region, lead, data):
    digits = data.draw(st.text("0123456789", min_size=4, max_size=13))
    text = lead.format(phonenumbers.country_code_for_region(region)) + data.draw(st.text(" ().-", max_size=2)) + digits

    for default in (region, None):
        assert outcome(normal_phone, text, default) == outcome(parsed_phone, text, default)


@settings(max_examples=500)
@given(
    st.text("aZ0_.+'-é", max_size=6) | st.sampled_from(["Postmaster", "INFO", "a" * 52, "a" * 250]),
    st.lists(
        st.text("aZ0-", max_size=5) | st.sampled_from(["xn--grn-ioa", "xn--a", "COM", "test", "local"]), max_size=3
    ),
)
def test_the_quick_reading_of_an_email_address_agrees_with_the_library(local, labels):
    for text in (f"{local}@{'.'.join(labels)}", f"{local}@{'.'.join([*labels, 'Example.org'])}"):
        assert outcome(normal_email, text) == outcome(parsed_email, text)
