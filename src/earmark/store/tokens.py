"""The tokens that open the HTTP API. Only their hashes are stored."""

import hashlib
import secrets
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.records.moderation import ROLES, Role, Token
from earmark.store.schema import now, timestamp, tokens

LONGEST_NAME = 100


def add(db: Connection, name: str, role: Role) -> str:
    """A revoked token's name can be given a new one."""
    if not (name := name.strip()) or len(name) > LONGEST_NAME or not name.isprintable():
        raise UsageError(f"A token's name has 1 to {LONGEST_NAME} printable characters.")
    if role not in ROLES:
        raise UsageError(f'The role is {", ".join(ROLES)}; got "{role}".')
    db.execute(delete(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_not(None)))
    if db.scalar(select(tokens.c.name).where(tokens.c.name == name)):
        raise ConflictError(f'"{name}" already has a token. `earmark token revoke` frees the name.')
    secret = f"earmark_{secrets.token_urlsafe(32)}"
    db.execute(insert(tokens).values(name=name, role=role, digest=_digest(secret)))
    return secret


def revoke(db: Connection, name: str) -> Token:
    db.execute(update(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_(None)).values(revoked_at=now()))
    if (row := db.execute(select(tokens).where(tokens.c.name == name)).first()) is None:
        raise NotFoundError(f'No token is called "{name}". `earmark token` lists them.')
    return _token(row)


def holder(db: Connection, secret: str) -> Token | None:
    row = db.execute(select(tokens).where(tokens.c.digest == _digest(secret), tokens.c.revoked_at.is_(None))).first()
    return _token(row) if row else None


def listed(db: Connection) -> list[Token]:
    return list(map(_token, db.execute(select(tokens).order_by(tokens.c.created_at))))


def _digest(secret: str) -> str:
    """A token is too long to guess, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _token(row: Any) -> Token:
    return Token(row.name, row.role, timestamp(row.created_at), row.revoked_at and timestamp(row.revoked_at))
