"""The tests themselves. Each runs its own event loop, so pytest needs no plugin for them."""

import asyncio
import functools
import itertools
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from tidings.conformance import samples
from tidings.conformance.trial import Trial, configured, running, secrets_in, strings_in
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden, NotFound, Refusal
from tidings.model.outcome import Outcome
from tidings.model.words import LEVELS, Channel
from tidings.providers.kit.adapter import Provider
from tidings.sandbox.reporting_vendor import ReportingVendor
from tidings.sandbox.vendor import Vendor

CALLBACK_URL = "https://tidings.example/callbacks/vendor"
TOKEN = "conformance-token"

T = TypeVar("T")


def _in_own_loop(test: Callable[[T], Coroutine[Any, Any, None]]) -> Callable[[T], None]:
    @functools.wraps(test)
    def run(self: T) -> None:
        asyncio.run(test(self))

    return run


class Conformance:
    """Subclass it under a name that starts with `Test`, and set `adapter`, `twin` and `channel`."""

    adapter: type[Provider[Any]]
    twin: type[Vendor]
    channel: Channel

    dead_statuses: tuple[int, ...] = ()  # Those by which, with no code, this protocol says that an address is dead.
    hang_outcome = "unknown"  # `transient` only where the vendor hangs before it could have the message.

    def config(self, vendor: Any) -> dict[str, Any]:
        """The provider's entry in the config."""
        return dict(vendor.provider_config())

    def message(self, vendor: Any) -> dict[str, Any]:
        """The fields of the `Delivery` that say what goes where. The content holds `samples.AWKWARD_TEXT`."""
        return {"address": samples.ADDRESSES[self.channel][0], "content": samples.CONTENTS[self.channel]}

    def stranger(self, vendor: Any) -> str:
        """Another address that the vendor would take."""
        return samples.ADDRESSES[self.channel][1]

    def secrets(self, vendor: Any) -> list[str]:
        """What no outcome may show."""
        return [*secrets_in(self.config(vendor)), *secrets_in(self.message(vendor))]

    @_in_own_loop
    async def test_a_message_is_accepted_and_its_text_arrives_intact(self) -> None:
        async with self._trial() as trial:
            _expect(await trial.send(), *LEVELS)
            (received,) = trial.vendor.received
            address = self.message(trial.vendor)["address"]
            assert address.removeprefix("+") in received.to, f"it went to {received.to}"
            assert any(samples.AWKWARD_TEXT in text for text in strings_in(received.message)), (
                f"the text was changed on its way: {received.message}"
            )

    @_in_own_loop
    async def test_an_outage_is_retried_and_counts_against_the_vendor(self) -> None:
        async with self._trial() as trial:
            trial.vendor.misbehave("fail", times=1)
            outcome = await trial.send()
            _expect(outcome, "transient", "unknown")
            assert outcome.scope != "destination", f"no breaker would count {outcome}"
            _expect(await trial.send(), *LEVELS)

    @_in_own_loop
    async def test_a_request_to_slow_down_is_throttled_with_its_wait(self) -> None:
        async with self._trial() as trial:
            trial.vendor.misbehave("throttle", retry_after=77)
            outcome = await trial.send()
            _expect(outcome, "throttled")
            assert outcome.retry_after == 77 or not trial.speaks_http, f"Retry-After is missing from {outcome}"

    @_in_own_loop
    async def test_a_hang_ends_at_the_timeout(self) -> None:
        async with self._trial(timeout="1s") as trial:
            trial.vendor.misbehave("hang")
            outcome = await trial.send()
            _expect(outcome, self.hang_outcome)
            assert outcome.timed_out, f"`timed_out` is missing from {outcome}"

    @_in_own_loop
    async def test_a_lost_reply_is_unknown(self) -> None:
        async with self._trial() as trial:
            await trial.send()  # Some clients quietly send again when a connection that they kept is dropped.
            trial.vendor.misbehave("lose_reply", times=1)
            _expect(await trial.send(), "unknown")

    @_in_own_loop
    async def test_a_refused_connection_is_transient(self) -> None:
        async with self._trial() as trial:
            await trial.vendor.stop()
            _expect(await trial.send(requests=0), "transient")

    @_in_own_loop
    async def test_an_unlisted_code_is_a_failure_that_condemns_no_address(self) -> None:
        async with self._trial() as trial:
            for status in (400, 500):
                trial.vendor.misbehave(code=samples.UNLISTED_CODE, status=status, times=1)
                self._judge_odd_reply(await trial.send(), status, "an unlisted code")

    @_in_own_loop
    async def test_a_reply_of_any_shape_is_an_outcome_that_condemns_no_address(self) -> None:
        async with self._trial() as trial:
            bodies = samples.ODD_BODIES if trial.speaks_http else {}
            for status, name in itertools.product(samples.ODD_STATUSES, bodies):
                trial.answer_next_with(status, bodies[name])
                self._judge_odd_reply(await trial.send(), status, name)
            _expect(await trial.send(), *LEVELS)

    @_in_own_loop
    async def test_overrides_cannot_change_the_destination(self) -> None:
        async with self._trial() as trial:
            await trial.send()
            fields = trial.vendor.received[0].message
            address, stranger = self.message(trial.vendor)["address"].removeprefix("+"), self.stranger(trial.vendor)
            holders = [name for name in fields if any(address in text for text in strings_in(fields[name]))]
            for name, value in itertools.product(
                (*holders, *samples.DESTINATION_FIELDS), samples.redirections(stranger)
            ):
                try:
                    self.adapter.settings_class.check_overrides({name: value})
                except Refusal:
                    continue
                await trial.send(overrides={name: value})
                reached = [each.to for each in trial.vendor.received]
                assert all(address in to and stranger.removeprefix("+") not in to for to in reached), (
                    f"the override `{name}` changed the destination"
                )

    @_in_own_loop
    async def test_a_callback_that_is_unsigned_or_garbage_is_refused(self) -> None:
        urls = (CALLBACK_URL, f"{CALLBACK_URL}/{TOKEN}?status=delivered&secret=%ff")
        types = ("application/json", "application/x-www-form-urlencoded")
        credentials: tuple[dict[str, str], ...] = ({}, {"authorization": "Basic é"}, {"authorization": "Bearer a.b.c"})
        async with self._trial() as trial:
            for method, url, kind, extra, body in itertools.product(
                ("POST", "GET"), urls, types, credentials, samples.UNSIGNED_BODIES
            ):
                headers = {"content-type": kind, **extra}
                await _expect_refusal(trial, Callback(method=method, url=url, headers=headers, body=body))

    @_in_own_loop
    async def test_only_the_accounts_own_receipts_are_believed(self) -> None:
        async with self._trial() as trial, self._trial() as other:
            if not (isinstance(trial.vendor, ReportingVendor) and trial.adapter.settings.can_report):
                return
            trial.vendor.callback_url = CALLBACK_URL
            outcome = await trial.send(token=TOKEN, callback_url=f"{CALLBACK_URL}/{TOKEN}")
            report = trial.vendor.signed_report(trial.vendor.received[0], "delivered", None)
            assert report, "the vendor was not asked for a receipt"
            headers = {name.lower(): value for name, value in report.headers.items()}
            callback = Callback(method=report.method, url=report.url, headers=headers, body=report.body)
            (receipt,) = (await trial.adapter.read_callback(callback)).receipts
            assert receipt.kind == "delivered", f"the receipt was read as {receipt}"
            assert receipt.vendor_id in (None, outcome.vendor_id), "the engine drops a receipt with another id"
            await _expect_refusal(other, callback)

    @asynccontextmanager
    async def _trial(self, **changes: Any) -> AsyncIterator[Trial]:
        async with running(self.twin) as vendor, configured(self.adapter, self.config(vendor) | changes) as adapter:
            message: Mapping[str, Any] = {"channel": self.channel, **self.message(vendor)}
            yield Trial(adapter, vendor, message, self.secrets(vendor))

    def _judge_odd_reply(self, outcome: Outcome, status: int, what: str) -> None:
        condemns = outcome.kind in ("destination", "opted_out") and status not in self.dead_statuses
        assert not condemns, f"a {status} reply ({what}) would suppress the address: {outcome}"
        assert status < 300 or outcome.kind not in LEVELS, f"a {status} reply ({what}) was taken for success"


def _expect(outcome: Outcome, *kinds: str) -> None:
    assert outcome.kind in kinds, f"expected {' or '.join(kinds)}, got {outcome}"


async def _expect_refusal(trial: Trial, callback: Callback) -> None:
    try:
        result: object = await trial.adapter.read_callback(callback)
    except (Forbidden, NotFound):
        return
    except Exception as error:
        result = error
    raise AssertionError(f"expected Forbidden or NotFound, got {result!r} for the body {callback.body[:80]!r}")
