"""Providers, costs, complaints and keys."""

from msgspec import Struct

from tidings.api.operation import Routes
from tidings.model.envelope import Instant
from tidings.model.words import Id
from tidings.services import providers
from tidings.services.bundle import Services
from tidings.services.complaints import Complaints
from tidings.services.keys import KeyView, NewKey
from tidings.services.paging import Page

routes = Routes("Operations")


class Period(Struct, forbid_unknown_fields=True):
    since: Instant | None = None
    until: Instant | None = None


@routes.add("GET", "/v1/providers", "read")
async def list_providers(services: Services) -> Page[providers.Health]:
    """Get each provider's health"""
    return Page(await providers.health(services.engine), None)


@routes.add("POST", "/v1/providers/{provider}/pause", "admin")
async def pause_provider(services: Services, provider: Id) -> providers.Health:
    """Pause a provider, on every node

    Its work takes another provider or channel. With none left, it waits until its deadline.
    """
    return await providers.set_paused(services.engine, provider, paused=True)


@routes.add("POST", "/v1/providers/{provider}/resume", "admin")
async def resume_provider(services: Services, provider: Id) -> providers.Health:
    """Resume a paused provider"""
    return await providers.set_paused(services.engine, provider, paused=False)


@routes.add("GET", "/v1/costs", "read")
async def get_costs(services: Services, query: Period) -> providers.Costs:
    """Sum costs by provider and workflow, to the minute"""
    return await providers.costs(services.engine, query.since, query.until)


@routes.add("GET", "/v1/complaints", "read")
async def get_complaints(services: Services) -> Complaints:
    """Get the spam complaint rates, and the categories that are held"""
    return await services.complaints.report()


@routes.add("POST", "/v1/complaints/{category}/resume", "admin")
async def resume_category(services: Services, category: Id) -> Complaints:
    """Resume a category whose email was held"""
    return await services.complaints.resume(category)


@routes.add("POST", "/v1/keys", "admin", status=201, example={"name": "checkout", "scopes": ["send"]})
async def create_key(services: Services, body: NewKey) -> KeyView:
    """Make an API key"""
    return await services.keys.create(body)


@routes.add("GET", "/v1/keys", "admin")
async def list_keys(services: Services) -> Page[KeyView]:
    """List API keys"""
    return Page(await services.keys.listed(), None)


@routes.add("DELETE", "/v1/keys/{key_id}", "admin", status=204)
async def revoke_key(services: Services, key_id: Id) -> None:
    """Revoke an API key"""
    await services.keys.revoke(key_id)
