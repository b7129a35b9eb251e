"""Which texts of STOP and START count, on both stores."""

from tests.support.world import HOUR, PHONE


async def test_a_late_start_lifts_only_a_stop_that_was_said_before_it(world):
    await world.start("whatsapp_cloud", receipts=True)
    vendor, texts = world.whatsapp_cloud, []
    for word in ("START", "STOP", "START", "STOP", "START"):
        texts.append(vendor.signed_text(vendor.callback_url, PHONE, word))
        await world.advance(HOUR)

    for index in (1, 0, 3, 2):
        assert await vendor.post(texts[index]) == 200
        assert await world.status(await world.notify()) == "suppressed: opted_out"

    await vendor.post(texts[4])
    assert await world.status(await world.notify()) != "suppressed: opted_out"


async def test_a_text_at_the_url_of_one_call_chooses_nothing(world):
    await world.start("plivo", receipts=True)

    assert await world.plivo.post(world.plivo.signed_text(f"{world.plivo.callback_url}/tok_1", PHONE, "STOP")) == 200
    assert await world.status(await world.notify()) != "suppressed: opted_out"
