"""One-click unsubscribe and the preference page. They carry a signed token in place of a key."""

from collections.abc import Awaitable, Callable
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from tidings.api import problems
from tidings.api.operation import Routes, read_body
from tidings.api.preference_page import PRIVATE, page
from tidings.api.preference_page.form import add_time_changes, read_form, switch_changes
from tidings.engine.links import Link, read_link
from tidings.engine.parts import Parts
from tidings.model.errors import Refusal, Unavailable
from tidings.services import preference_changes, preference_page
from tidings.services.bundle import Services

routes = Routes("Pages")

FORM_BYTES = 128 * 2**10

# It is given the link, and its token as a segment of a path.
LinkHandler = Callable[[Parts, Link, str, Request], Awaitable[Response]]


def _behind_link(method: str, path: str) -> Callable[[LinkHandler], LinkHandler]:
    """A person reads the reply, so errors are pages too."""

    def register(handler: LinkHandler) -> LinkHandler:
        async def checked(services: Services, token: str, request: Request) -> Response:
            if (link := read_link(token, services.parts)) is None:
                return page("message.html", 404, message="unknown")
            try:
                return await handler(services.parts, link, quote(token, safe=""), request)
            except Unavailable:
                response = page("message.html", 503, message="unavailable")
                response.headers.update(problems.HEADERS[503])
                return response

        checked.__doc__ = handler.__doc__
        routes.add(method, path, None, name=handler.__name__)(checked)
        return handler

    return register


@_behind_link("GET", "/unsubscribe/{token}")
async def offer_to_unsubscribe(parts: Parts, link: Link, token: str, request: Request) -> Response:
    """Show a button, and change nothing: mail filters fetch every link"""
    return page("unsubscribe.html", subscription=await preference_page.subscription(parts, link), token=token)


@_behind_link("POST", "/unsubscribe/{token}")
async def unsubscribe(parts: Parts, link: Link, token: str, request: Request) -> Response:
    """Unsubscribe as RFC 8058 asks: the URL says it all, so the body is not read"""
    subscription = await preference_page.subscription(parts, link)
    if subscription.state == "always":
        return page("unsubscribe.html", 409, subscription=subscription, token=token)
    await preference_changes.unsubscribe(parts, link)
    subscription.state = "off"
    return page("unsubscribe.html", subscription=subscription, token=token)


@_behind_link("GET", "/preferences/{token}")
async def show_preferences(parts: Parts, link: Link, token: str, request: Request) -> Response:
    """Show a person their preferences"""
    if (view := await preference_page.preferences(parts, link)) is None:
        return page("message.html", message="erased")
    return page("preferences.html", view=view, notice=request.query_params.get("notice", ""))


@_behind_link("POST", "/preferences/{token}")
async def save_preferences(parts: Parts, link: Link, token: str, request: Request) -> Response:
    """Save what a person changed, and redirect so that a reload does not save it again"""
    form = read_form(await read_body(request, FORM_BYTES))
    if "everything" in form:
        await preference_changes.unsubscribe_from_all(parts, link)
        notice = "unsubscribed"
    else:
        changes, notice = switch_changes(form), "saved"
        try:
            add_time_changes(changes, form)
        except Refusal:
            notice = "hours"  # A slip in the hours must not lose an opt-out.
        await preference_changes.save(parts, link, changes)
    return RedirectResponse(f"./{token}?notice={notice}", 303, PRIVATE)
