"""The first schema. Times are seconds since the epoch; documents are JSON bytes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Time = Amount = sa.Double[float]()
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Bytes = sa.LargeBinary()
Int = sa.Integer()


def key(name: str, kind: sa.types.TypeEngine[Any], *, serial: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=serial)


def required(**columns: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def optional(**columns: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in columns.items()]


def index_where_set(name: str, table: str, columns: list[str], present: str) -> None:
    condition = sa.text(f"{present} IS NOT NULL")
    op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    _notifications()
    _people()
    _operations()


def _notifications() -> None:
    op.create_table(
        "notifications",
        key("id", RowId),
        *required(notification_id=Text, recipient_id=Text, event_type=Text, created_at=Time, request_hash=Bytes),
        *required(config_version=Int, status=Text, channels=Text, providers=Text),
        *optional(done_at=Time, dead_at=Time, dead_reason=Text, dead_channels=Text, dead_providers=Text),
        *optional(dead_code=Text, payload_id=RowId, payload=Bytes),
        *required(state=Bytes),
    )
    op.create_index("notifications_identity", "notifications", ["notification_id", "recipient_id"], unique=True)
    op.create_index("notifications_by_recipient", "notifications", ["recipient_id", "id"])
    index_where_set("notifications_dead", "notifications", ["id"], "dead_at")
    index_where_set("notifications_by_payload", "notifications", ["payload_id"], "payload_id")
    op.create_table("payloads", key("id", RowId), *required(body=Bytes))
    op.create_table(
        "work",
        key("notification", RowId),
        key("slot", Int),
        *optional(lane=Text, due_at=Time, deadline_at=Time, owner=Int),
        sqlite_with_rowid=False,
    )
    index_where_set("work_by_lane", "work", ["lane", "due_at", "notification", "slot"], "lane")
    index_where_set("work_by_deadline", "work", ["deadline_at"], "deadline_at")
    index_where_set("work_by_owner", "work", ["owner"], "owner")
    op.create_table(
        "reports",
        *(key(name, Text) for name in ("recipient_id", "notification_id", "name", "match_hash")),
        *required(created_at=Time),
    )
    op.create_index("reports_by_age", "reports", ["created_at"])


def _people() -> None:
    op.create_table("recipients", key("id", Text), *required(document=Bytes))
    op.create_table("devices", key("token", Text), *required(recipient_id=Text))
    op.create_table("choices", key("id", RowId, serial=True), *required(recipient_id=Text, document=Bytes))
    op.create_index("choices_by_recipient", "choices", ["recipient_id", "id"])
    op.create_table("erased", key("id_hash", Text), *required(choices=Bytes, erased_at=Time))
    op.create_table(
        "suppressions",
        key("address_hash", Text),
        key("kind", Text),
        *required(channel=Text, reason=Text, source=Text, created_at=Time),
        *optional(address=Text, category=Text),
    )


def _operations() -> None:
    op.create_table("nodes", key("id", Int, serial=True), *required(seen_at=Time), sqlite_autoincrement=True)
    op.create_table("gates", key("provider", Text), *optional(paused_at=Time))
    op.create_table("holds", key("category", Text), *required(changed_at=Time), *optional(why=Text))
    op.create_table("nonces", key("id", Text), *required(body_hash=Bytes, created_at=Time))
    op.create_index("nonces_by_age", "nonces", ["created_at"])
    op.create_table("jobs", key("id", Text), *required(kind=Text, document=Bytes), *optional(due_at=Time))
    op.create_table(
        "usage",
        key("minute", Int),
        key("provider", Text),
        *(key(name, Text) for name in ("event_type", "channel", "category")),
        key("node", Int),
        *required(calls=Int, accepted=Int, awaited=Int, confirmed=Int, complaints=Int, cost=Amount),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "configs", key("version", Int), *required(digest=Bytes, templates=Bytes, sealed=Bytes, created_at=Time)
    )
    op.create_table("api_keys", key("id", Text), *required(hash=Bytes, name=Text, scopes=Text, created_at=Time))
    op.create_table("secrets", key("name", Text), *required(sealed=Bytes))
