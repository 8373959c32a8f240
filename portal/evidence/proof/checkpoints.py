"""A checkpoint is the portal's signed word that the log had this hash at this sequence."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Self, get_type_hints

from portal.documents.canonical import Json, canonical_json
from portal.evidence.proof.keys import SigningKey, is_signed

ACTION = "audit.checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    installation: str
    sequence: int
    hash: str
    time: str
    key: str = ""
    signature: str = ""

    @classmethod
    def of(cls, value: object) -> Self | None:
        is_one = isinstance(value, dict) and {n: type(v) for n, v in value.items()} == _SHAPE
        return cls(**value) if is_one and isinstance(value, dict) else None

    def signed_by(self, key: SigningKey) -> Self:
        named = replace(self, key=key.public)
        return replace(named, signature=key.sign("checkpoint", named._content()))

    @property
    def is_signed(self) -> bool:
        """By the key that it names, which the caller must know to be the portal's."""
        return is_signed([self.key], "checkpoint", self._content(), self.signature)

    def _content(self) -> bytes:
        return canonical_json({n: v for n, v in asdict(self).items() if n != "signature"}).encode()


_SHAPE = get_type_hints(Checkpoint)


def checkpoints_in(text: str) -> list[Checkpoint]:
    """Find them at any depth of JSON or JSON Lines: alone, in events, or in a webhook's bodies."""
    found: dict[Checkpoint, None] = {}

    def note(value: Json) -> None:
        if checkpoint := Checkpoint.of(value):
            found[checkpoint] = None

    for document in (text, *text.splitlines()):
        with suppress(ValueError, RecursionError):
            json.loads(document, object_hook=note)
    return list(found)
