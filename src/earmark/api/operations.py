"""The verbs for takedowns, holds, tokens and the record of runs."""

from __future__ import annotations

from earmark.api.base import Base, as_ids
from earmark.records import (
    Deletion,
    Hold,
    Run,
    Takedown,
)
from earmark.records.moderation import (
    Role,
    Token,
)


class Operations(Base):
    def delete(self, *ids: str, all_copies: bool = False, block: bool = False) -> Deletion:
        """Takes uploads off the disk, and keeps later runs from bringing them back. `block` keeps a fingerprint."""
        from earmark.jobs.deletion import delete
        from earmark.serving.moderation.webhook import deliver

        deletion = delete(self._home, as_ids(ids), all_copies, block)
        if block:
            deliver(self._home)
        return deletion

    def takedowns(self) -> list[Takedown]:
        from earmark.store.takedowns import listed

        return self._home.query(listed)

    def lift_takedowns(self, *ids: str) -> list[Takedown]:
        """Lets deleted uploads, and their copies, be ingested again."""
        from earmark.jobs.deletion import lift

        return lift(self._home, as_ids(ids))

    def holds(self) -> list[Hold]:
        from earmark.store.holds import listed

        return self._home.query(listed)

    def hold(self, *ids: str, reason: str = "") -> list[Hold]:
        """Keeps uploads from being deleted, expired or replaced until they are released."""
        from earmark.jobs.deletion import hold

        return hold(self._home, as_ids(ids), reason)

    def release_holds(self, *ids: str) -> list[Hold]:
        from earmark.jobs.deletion import release

        return release(self._home, as_ids(ids))

    def runs(self, count: int = 10) -> list[Run]:
        """The latest jobs with their reports, oldest first."""
        from earmark.store.runs import latest

        return self._home.query(lambda db: latest(db, count))

    def tokens(self) -> list[Token]:
        from earmark.store.tokens import listed

        return self._home.query(listed)

    def add_token(self, name: str, role: Role = "reader") -> str:
        """The new token, which cannot be had again."""
        from earmark.store.tokens import add

        self._home.path.mkdir(parents=True, exist_ok=True)
        with self._home.writing() as db:
            return add(db, name, role)

    def revoke_token(self, name: str) -> Token:
        from earmark.store.tokens import revoke

        self._home.require()
        with self._home.writing() as db:
            return revoke(db, name)
