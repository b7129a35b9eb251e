"""Example input for the reference. Together it tells one story, so that it can be pasted in order."""

NOTIFICATION_ID = "evt_01JZ7Y2H3S4M5N6P7Q8R9T0U1V"
PATH_VALUES = {"notification_id": NOTIFICATION_ID, "recipient_id": "user_142"}

ENVELOPE = {
    **PATH_VALUES,
    "event_type": "payment.cleared",
    "channels": ["push", "email"],
    "priority": "high",
    "data": {"order_id": "order_5831"},
}
DEVICE = {"platform": "apns", "token": "740f4707bebcf74f" * 4}
ENDPOINT = {"url": "https://example.com/hook", "events": ["payment.*"]}
PREFERENCES = {"channels": {"sms": False}}
CONSENT = {"category": "general", "source": "signup form"}
SUPPRESSION = {"channel": "email", "address": "gone@example.com", "reason": "invalid_address"}
RECIPIENT = {
    "name": "Ada",
    "email": "ada@example.com",
    "phone": "+14155552671",
    "locale": "de-AT",
    "timezone": "Europe/Vienna",
    "quiet_hours": {"start": "22:00", "end": "07:00"},
    "attributes": {"plan": "pro"},
    "devices": [DEVICE],
}
