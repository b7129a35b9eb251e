from tests.api.helpers import ADA, filled, refusal, stored
from tests.support.marks import only_sqlite
from tests.support.world import API_KEY
from tidings.api.catalogue import all_operations
from tidings.engine.links import Link, link_urls

PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
ADMIN_ONLY = ("/v1/complaints", "/v1/keys", "/v1/suppressions/", "/v1/providers/", "/v1/dead-letters/")


async def new_key(world, *scopes):
    return await world.call("POST", "/v1/keys", {"name": "checkout", "scopes": scopes})


def scope_expected(method, path):
    """Stated apart from the routes, so that a slip in one of them shows."""
    if (method, path.count("/")) == ("DELETE", 3) and path.startswith("/v1/recipients/"):
        return "admin"
    if method == "GET" or path == "/v1/explain":
        return "admin" if path.startswith("/v1/keys") else "read"
    return "admin" if path.startswith(ADMIN_ONLY) else "send"


@only_sqlite
async def test_no_operation_is_open_that_should_not_be(world):
    await world.start("twilio", receipts=True)
    keys = {scope: (await new_key(world, scope))["key"] for scope in ("send", "read", "admin")}

    for operation in all_operations():
        method, path = operation.method, filled(operation.path, "twilio")
        without_key = await world.request(method, path, key=None)
        if path in PUBLIC:
            assert (method, without_key.status) == ("GET", 200), path
        elif path.startswith(("/unsubscribe/", "/preferences/")):
            assert (without_key.status, (await world.request(method, path)).status) == (404, 404), path
            signed = link_urls(Link("ada", "general"), world.services.parts)[f"{path.split('/')[1]}_url"]
            assert (await world.request(method, signed.removeprefix(world.url), key=None)).status == 200, path
        elif path.startswith("/callbacks/"):
            assert refusal(without_key)[0] == 403
        else:
            assert refusal(without_key) == (401, "Authorization"), path
            assert without_key.headers["WWW-Authenticate"] == "Bearer"
            statuses = {scope: (await world.request(method, path, key=key)).status for scope, key in keys.items()}
            let_in = {scope for scope, status in statuses.items() if status not in (401, 403)}
            assert let_in == {"admin", scope_expected(method, path)}, (method, path)


@only_sqlite
async def test_only_a_whole_bearer_key_is_taken(world):
    await world.start("twilio")

    async def status(authorization, method="GET"):
        return (await world.request(method, ADA, key=None, headers={"Authorization": authorization})).status

    assert await status(f"bearer  {API_KEY}") == 200
    for wrong in ("", "Bearer", API_KEY, f"Basic {API_KEY}", f"Bearer {API_KEY[:-1]}", "Bearer ключ"):
        assert await status(wrong) == 401, wrong
    assert await status("", "HEAD") == 401


async def test_a_key_is_shown_once_kept_as_a_hash_and_stops_working_when_revoked(world):
    await world.start("twilio")
    made = await new_key(world, "read")
    key = made.pop("key")
    await world.restart()

    assert (await world.request("GET", ADA, key=key)).status == 200
    assert (await world.call("GET", "/v1/keys"))["items"] == [made]
    at_rest = str(await stored(world))
    assert made["id"] in at_rest
    assert key.removeprefix("tdk_") not in at_rest

    await world.call("DELETE", f"/v1/keys/{made['id']}")

    assert refusal(await world.request("GET", ADA, key=key)) == (401, "Authorization")
    assert refusal(await world.request("DELETE", f"/v1/keys/{made['id']}")) == (404, "key_id")
