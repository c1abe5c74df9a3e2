"""The tokens with which other CIs send results. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Row, case

from bot.model.builds import Token
from bot.store.database import Database, where
from bot.store.tables import tokens

_PREFIX = "pbt_"
_ID_LENGTH = 8


@dataclass(frozen=True)
class Tokens:
    db: Database

    def create(self, repo_id: int, baselines: bool, now: datetime) -> str:
        """Gives a new token. It begins with its id, so that its holder can find it in the list."""
        name = secrets.token_hex(_ID_LENGTH // 2)
        secret = f"{_PREFIX}{name}{secrets.token_hex(24)}"
        values = {"digest": _hashed(secret), "baselines": baselines, "created_at": now}
        self.db.execute(tokens.insert().values(repo_id=repo_id, id=name, **values))
        return secret

    def find(self, secret: str) -> Token | None:
        row = self.db.one(tokens, digest=_hashed(secret))
        return _token(row) if row else None

    def listed(self, **equal: object) -> list[Token]:
        found = map(_token, self.db.find(tokens, **equal))
        return sorted(found, key=lambda token: token.created_at)

    def named(self, given: str) -> list[Token]:
        """Finds a token by its id, or by itself."""
        return list(filter(None, [self.find(given), *self.listed(id=given)]))

    def revoke(self, token: Token) -> None:
        self.db.remove(tokens, repo_id=token.repo_id, id=token.id)

    def count_use(self, token: Token, now: datetime) -> int:
        """Gives how often it has been used in this minute, by all of our processes."""
        c, minute = tokens.c, int(now.timestamp() // 60)
        uses = case((c.minute == minute, c.uses + 1), else_=1)
        update = tokens.update().where(*where(tokens, repo_id=token.repo_id, id=token.id))
        with self.db.transaction() as connection:
            counted = update.values(uses=uses, minute=minute, used_at=now).returning(c.uses)
            return connection.execute(counted).scalar() or 0


def _hashed(secret: str) -> str:
    # It is long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: Row[Any]) -> Token:
    return Token(*(getattr(row, field.name) for field in fields(Token)))
