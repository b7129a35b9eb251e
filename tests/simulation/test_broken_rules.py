"""The simulator can fail: each rule that is broken on purpose is caught, by the check that is about it."""

import msgspec
import pytest

from tidings.engine import core, effects
from tidings.policy import calls, chain, conclusion, decide, gate, recovery
from tidings.services import replay
from tidings.simulation.promises import breaches
from tidings.simulation.seeds import run_seed

SEEDS = 60


def ignore_cancels(patch):
    patch.setattr(decide, "_cancel", lambda *_: None)


def take_a_stop_for_the_vendors_fault(patch):
    patch.delitem(recovery.FINAL, "opted_out")
    patch.setattr(calls, "address_refusal", lambda *_: None)


def check_preferences_only_at_intake(patch):
    patch.setattr(calls, "channel_refusal", lambda *_: None)


def resend_whatever_on_unknown_says(patch):
    patch.setattr(recovery, "_after_unknown", recovery._try_again)


def forget_the_expiry(patch):
    add = chain.add_attempts
    patch.setattr(chain, "add_attempts", lambda channel, found, at, *rest: add(channel, found, at + 600, *rest))


def take_acceptance_for_delivery(patch):
    patch.setattr(conclusion, "MILESTONES", ("delivered", "delivered", "seen", "interacted"))


def abandon_the_calls_of_a_crashed_server(patch):
    patch.setattr(calls, "lose", lambda *_: None)


def stop_without_waiting_for_calls(patch):
    patch.setattr(core.Engine, "stop", core.Engine.crash)


def ignore_rate_and_concurrency(patch):
    patch.setattr(gate.Gate, "room", lambda *_, **__: 100)


def remove_every_token_when_one_is_dead(patch):
    patch.setattr(effects, "_without", lambda recipient, _: msgspec.structs.replace(recipient, devices=()))


def replay_what_died_after_the_replay_began(patch):
    event = replay.Replay
    patch.setattr(replay, "Replay", lambda before, *rest: event(before + 3600, *rest))


def go_on_down_the_chain_after_success(patch):
    patch.setattr(chain, "LEVELS", {})


def raise_on_a_receipt(patch):
    patch.setattr(calls, "hear", lambda *_: 1 / 0)


@pytest.mark.parametrize(
    ("break_rule", "promise"),
    [
        (ignore_cancels, "stopped_means_stopped"),
        (take_a_stop_for_the_vendors_fault, "barred_addresses_get_nothing"),
        (check_preferences_only_at_intake, "preferences_hold"),
        (resend_whatever_on_unknown_says, "repeats_have_a_cause"),
        (forget_the_expiry, "times_are_kept"),
        (take_acceptance_for_delivery, "statuses_say_what_is_known"),
        (abandon_the_calls_of_a_crashed_server, "every_notification_ends"),
        (stop_without_waiting_for_calls, "calls_are_recorded"),
        (ignore_rate_and_concurrency, "limits_hold"),
        (remove_every_token_when_one_is_dead, "good_addresses_are_kept"),
        (replay_what_died_after_the_replay_began, "replays_take_each_once"),
        (go_on_down_the_chain_after_success, "success_stops_the_chain"),
        (raise_on_a_receipt, "failures_stay_alone"),
    ],
)
def test_a_broken_rule_is_caught(break_rule, promise):
    def is_caught(seed):
        return any(breach.promise == promise for breach in breaches(run_seed(seed)))

    with pytest.MonkeyPatch.context() as patch:
        break_rule(patch)
        seed = next(filter(is_caught, range(SEEDS)), None)

    assert seed is not None
    assert not is_caught(seed)
