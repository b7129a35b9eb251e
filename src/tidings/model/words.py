"""The closed sets of names that the config, the API and the stored state share."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

Channel = Literal["push", "sms", "whatsapp", "voice", "email", "webhook", "chat"]
Platform = Literal["apns", "fcm", "webpush"]
Priority = Literal["critical", "high", "normal", "low"]
Mode = Literal["fallback", "parallel", "ordered"]
OnUnknown = Literal["resend", "stop"]
Milestone = Literal["accepted", "delivered", "seen", "interacted"]
Status = Literal["queued", "accepted", "delivered", "seen", "interacted", "suppressed", "cancelled", "dead"]

CHANNELS: tuple[Channel, ...] = get_args(Channel)
PHONE_CHANNELS: tuple[Channel, ...] = ("sms", "whatsapp", "voice")
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
MILESTONES: tuple[Milestone, ...] = get_args(Milestone)

# How far a message is known to have come. Zero is nowhere.
ACCEPTED, DELIVERED, SEEN, INTERACTED = 1, 2, 3, 4
LEVELS: dict[str, int] = {milestone: level for level, milestone in enumerate(MILESTONES, ACCEPTED)}

GENERAL_CATEGORY = "general"

Id = Annotated[str, Meta(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$(?!\n)")]
