"""What Twilio asks of a call's TwiML, and what it reports of the call."""

from xml.etree.ElementTree import Element, ParseError, fromstring

from tidings.sandbox.reporting_vendor import Status, is_web_url
from tidings.sandbox.vendor import Received

TWIML_LIMIT = 4000
VERBS = {"Response": {"Say", "Pause", "Gather", "Hangup"}, "Gather": {"Say", "Pause"}}
MISSED = ("busy", "no-answer", "canceled")

Callback = tuple[str | None, dict[str, str]]  # The URL that was given for it, and its fields.


def is_twiml(text: str) -> bool:
    try:
        response = fromstring(text)
    except ParseError:
        return False
    return (
        len(text) <= TWIML_LIMIT
        and response.tag == "Response"
        and all(child.tag in VERBS.get(parent.tag, ()) for parent in response.iter() for child in parent)
        # Inline TwiML has no address of its own for a relative one to start from.
        and all(is_web_url(gather.get("action")) for gather in response.iter("Gather"))
    )


def script_of(call: Received) -> Element:
    return fromstring(call.message["Twiml"])


def callbacks_of(call: Received, status: Status, code: str | None) -> list[Callback]:
    """The one that tells the most comes first.

    A failure's `code` is a missed call's status, a verdict such as `machine_start`, or a SIP status.
    """
    asked = call.message
    ended = asked.get("StatusCallback")
    if status == "sent":
        return [(ended, {"CallStatus": "ringing"})]
    if status == "clicked":
        gathers = script_of(call).iter("Gather")
        return [(gather.get("action"), {"CallStatus": "in-progress", "Digits": code or "1"}) for gather in gathers]
    if code in MISSED:
        return [(ended, {"CallStatus": code})]
    if status == "failed" and (code is None or code.isdecimal()):
        return [(ended, {"CallStatus": "failed", "SipResponseCode": code or "500"})]
    completed = (ended, {"CallStatus": "completed", "CallDuration": "12"})
    if "MachineDetection" in asked and asked.get("AsyncAmd") == "true":
        return [(asked.get("AsyncAmdStatusCallback"), {"AnsweredBy": code or "human"}), completed]
    return [completed]
