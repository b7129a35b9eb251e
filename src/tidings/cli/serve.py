"""`tidings serve`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tidings.api.server import listen
from tidings.app import Role
from tidings.cli import defaults
from tidings.cli.runtime import log, run, server, url_of
from tidings.config.document import read_document
from tidings.model.errors import CannotStart
from tidings.services.check import check
from tidings.store import sqlite_path


def serve(
    *,
    config: Path = defaults.CONFIG,
    db: Annotated[str, Parameter(env_var="TIDINGS_DB")] = defaults.DB,
    host: str = defaults.HOST,
    port: int = defaults.PORT,
    role: Role = "all",
) -> None:
    """Run the server.

    Parameters
    ----------
    config
        The YAML config.
    db
        sqlite:///FILE, or postgresql://USER@HOST/NAME for more than one node.
    host
        The address to listen on.
    port
        The port to listen on.
    role
        With PostgreSQL, `api` only takes requests and `worker` only sends.
    """
    if role != "all" and sqlite_path(db):
        raise CannotStart(f"--role {role} needs other nodes, and so PostgreSQL: give --db postgresql://...")
    checked = check(read_document(config))

    async def main() -> None:
        listener = listen(host, port)
        async with server(checked, db, listener, role):
            for warning in checked.warnings:
                log.warning("%s", warning)
            log.info("listening on %s", url_of(listener))

    run(main())
