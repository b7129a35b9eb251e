"""What Twilio's error codes and callbacks mean."""

from collections.abc import Mapping

from tidings.model.delivery import Choice, Heard
from tidings.model.outcome import Receipt, ReceiptKind
from tidings.model.words import Channel
from tidings.providers.kit import twiml
from tidings.providers.kit.phone import choices_in, classed, failure_receipt
from tidings.providers.kit.whatsapp import MARKETING

WHATSAPP = "whatsapp:"

# Faults that stop every channel of the account.
ACCOUNT_FAULTS = {
    **classed("vendor", 10001, 20003, 20005, 30002),  # Credentials, or an account that is not active.
    **classed("throttled", 20429),
    **classed("transient", 20503),
    **classed("unknown", 20500),
}
# Faults that leave the account's other routes working.
ROUTE_FAULTS = {
    **classed("vendor", 21215, 21408, 21612, 21703),  # Region not enabled, or no route or sender for it.
    **classed("vendor", 21219, 21608),  # A trial account, and a number that it has not verified.
    **classed("vendor", 21266),  # The recipient is the sender.
    **classed("vendor", 30007),  # Filtered.
    **classed("vendor", 30018, 30024, 30032, 30033, 30034, 30035),  # Sender not registered in that country.
    **classed("vendor", 30023, 30027),  # A US carrier's daily cap.
    **classed("transient", 30017),  # One carrier is congested.
}
WHATSAPP_FAULTS = {
    **classed("opted_out", 63014, 63033, 63050),
    **classed("unreachable", 63003, 63024, 63032, 63049),  # Not on WhatsApp, or held back by Meta.
    **classed("throttled", 63017, 63018),
    **classed("transient", 63009, 63010, 63012),
    **classed("vendor", 63001, 63002, 63007, 63015, 63020, 63051),  # Sender or business account.
    **classed("vendor", 21655, 63027, 63040, 63041, 63042),  # Template absent, rejected or paused.
    **classed("message", 63016),  # Free text outside the 24 hours.
    **classed("message", 21654, 21656, 63005, 63013, 63021, 63028),  # Variables or content refused.
}
# One table for replies and callbacks, since a code such as 21610 comes in either.
FAULTS = {
    **ACCOUNT_FAULTS,
    **ROUTE_FAULTS,
    **WHATSAPP_FAULTS,
    **classed("opted_out", 21610),
    **classed("destination", 21211, 21217, 21614, 30006),  # Invalid, or not a mobile.
    **classed("unreachable", 21214, 30003, 30005),  # An unknown handset can be one that is switched off.
    **classed("unreachable", 21216, 30004, 30450),  # Blocked: another vendor would defeat the block.
    **classed("throttled", 21611, 30001, 30022),
    **classed("vendor", 20404, 21210, 21212, 21603, 21606, 21701, 21704),  # No such account, sender or service.
    **classed("vendor", 21205, 21609),  # Our callback URL.
    **classed("vendor", 30008, 30036, 63038),  # Unexplained, expired in the queue, the daily cap on messages.
    **classed("message", 12100, 21602, 21604, 21617, 21620, 21624, 30019),
}
CATEGORIES: dict[str | None, str] = {"63050": MARKETING}

MESSAGE_FAILED = ("failed", "undelivered", "canceled")
MESSAGE_PROGRESS: dict[str, ReceiptKind] = {
    **dict.fromkeys(("accepted", "scheduled", "queued", "sending", "sent"), "accepted"),
    "delivered": "delivered",
    "read": "opened",
}
CALL_PROGRESS = ("queued", "initiated", "ringing", "in-progress", "completed")
CALL_MISSED = ("busy", "no-answer", "canceled")
SIP_NOT_FOUND = "404"


def news_of_message(fields: Mapping[str, str]) -> Heard:
    status, sid = fields.get("MessageStatus", "received"), fields.get("MessageSid")
    if status == "received":
        return Heard(choices=_choices(fields), reply=twiml.NO_ANSWER, reply_type=twiml.MEDIA_TYPE)
    if status in MESSAGE_FAILED:
        code = fields.get("ErrorCode") or None
        message = fields.get("ErrorMessage") or fields.get("ChannelStatusMessage") or status
        receipt = failure_receipt(FAULTS.get(code), code, message, sid)
        receipt.category = CATEGORIES.get(code)
        return Heard(receipts=[receipt])
    return Heard(receipts=[Receipt(MESSAGE_PROGRESS[status], vendor_id=sid)] if status in MESSAGE_PROGRESS else [])


def _choices(fields: Mapping[str, str]) -> list[Choice]:
    sender = fields.get("From", "")
    channel: Channel = "whatsapp" if sender.startswith(WHATSAPP) else "sms"
    # A tap on a button such as "Cancel" answers a question, and comes with its label as the body.
    typed = "" if fields.get("ButtonText") else fields.get("Body", "")
    # Advanced Opt-Out knows the account's own keywords, and names the standard one that was meant.
    return choices_in(
        channel, sender.removeprefix(WHATSAPP), fields.get("OptOutType") or typed, fields.get("MessageSid")
    )


def news_of_call(fields: Mapping[str, str], *, verdict_follows: bool) -> Heard:
    if fields.get("Digits"):
        pressed = Receipt("clicked", vendor_id=fields["CallSid"])
        return Heard(receipts=[pressed], reply=twiml.HANG_UP, reply_type=twiml.MEDIA_TYPE)
    receipt = _call_receipt(fields, verdict_follows=verdict_follows)
    return Heard(receipts=[receipt] if receipt else [])


def _call_receipt(fields: Mapping[str, str], *, verdict_follows: bool) -> Receipt | None:
    sid, status, verdict = fields["CallSid"], fields.get("CallStatus"), fields.get("AnsweredBy", "")
    if verdict.startswith(("machine", "fax")):
        return Receipt("failed", "unreachable", verdict, "a machine answered", sid)
    if status in CALL_MISSED:
        return Receipt("failed", "unreachable", status, "nobody answered", sid)
    if status == "failed":
        sip = fields.get("SipResponseCode") or None
        return Receipt("failed", "unreachable" if sip == SIP_NOT_FOUND else "vendor", sip, "the call failed", sid)
    # A call to voicemail completes too, and `delivered` would outweigh the verdict that says so.
    if verdict or (status == "completed" and not verdict_follows):
        return Receipt("delivered", vendor_id=sid)
    return Receipt("accepted", vendor_id=sid) if status in CALL_PROGRESS else None
