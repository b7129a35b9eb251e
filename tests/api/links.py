"""A shop with each kind of category, and the signed links in its mail."""

from urllib.parse import urlsplit

from tidings.engine.links import Link, link_urls

CATEGORIES = {
    "orders": {"title": "Order updates", "description": "When an order ships, and when it is nearly there."},
    "news": {"title": "Newsletter", "description": "What is new in the shop, once a month."},
    "offers": {"title": "Offers", "description": "Sales and vouchers.", "consent": "opt_in"},
    "security": {"title": "Account security", "description": "Login codes and password resets.", "required": True},
    "unused": {},
}
CHANNELS = {"orders": ["email", "sms"], "news": ["email"], "offers": ["email", "sms"], "security": ["email", "sms"]}


async def start_shop(world, vendors="smtp twilio", channels=None, **config):
    """Each category has a workflow of the same name. `event` is one more of `orders`, on every running vendor."""
    workflows = {
        name: {"template": "code", "category": name, "channels": each, "mode": "parallel"}
        for name, each in (CHANNELS | (channels or {})).items()
    }
    settings = {"workflows": workflows, "categories": CATEGORIES} | config
    await world.start(vendors, {"category": "orders"}, receipts=True, **settings)


def link(world, kind, category="news", recipient_id="ada"):
    return urlsplit(link_urls(Link(recipient_id, category), world.services.parts)[f"{kind}_url"]).path


async def reaching(world, **fields):
    """Send in every category on each of its channels, and return what arrived, as `channel:category`."""
    arrived = set()
    for name in CHANNELS:
        # Critical, so that quiet hours and the time of day play no part.
        calls = await world.calls(await world.notify(event_type=name, priority="critical", **fields))
        vendors = {"email": "smtp", "sms": "twilio"}
        arrived |= {f"{channel}:{name}" for channel, vendor in vendors.items() if f"{vendor} accepted" in calls}
    return arrived


async def choices(world, recipient_id="ada"):
    """Oldest first."""
    items = (await world.call("GET", f"/v1/recipients/{recipient_id}/history"))["items"]
    return [(each["kind"], each["category"], each["channel"], each["allowed"], each["source"]) for each in items[::-1]]
