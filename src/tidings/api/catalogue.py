"""Every operation that a server offers."""

from collections.abc import Sequence

from tidings.api.operation import Operation
from tidings.api.reference import reference_routes
from tidings.api.routes import (
    callbacks,
    choices,
    dead_letters,
    importing,
    intake,
    notifications,
    operations,
    preference_page,
    probes,
    recipients,
)

# Routes are matched in this order, so the busiest come first.
_MODULES = (intake, callbacks, notifications, recipients, importing, choices, dead_letters, operations, probes)


def all_operations(extra: Sequence[Operation] = ()) -> list[Operation]:
    documented = [*(operation for module in _MODULES for operation in module.routes.operations), *extra]
    return documented + preference_page.routes.operations + reference_routes(documented).operations
