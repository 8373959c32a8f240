"""What a tenant may reach: namespaces, and keys."""

from typing import Annotated, NamedTuple

from pydantic import Field

from portal.documents.fields import DNS_LABEL, Name, Schema, Trimmed, matching
from portal.documents.places import WHOLE_STORE, WILDCARD
from portal.documents.platform.managed import ControllerClass, Identity

NamespacePattern = Annotated[
    Trimmed,
    matching(
        rf"{DNS_LABEL}|(?:[a-z0-9][-a-z0-9]{{0,61}})?\*",
        "Use a namespace's name, or a prefix with one trailing *, such as 'payments-*'.",
    ),
]


class NamespaceGrant(Schema):
    environment: Name
    names: list[NamespacePattern] = Field(min_length=1, max_length=500)


class GrantedKey(NamedTuple):
    text: str  # As the document has it.
    key: str
    is_start: bool  # It stands for every key that starts so.


class BackendGrant(Schema):
    name: Name
    prefixes: list[Trimmed] = Field(default=[], max_length=100)
    keys: list[Trimmed] = Field(default=[], max_length=500)
    environments: list[Name] = Field(default=[], max_length=100)
    shared: bool = False
    allow_find: bool = False
    identity: Identity | None = None
    controller_class: ControllerClass | None = None

    @property
    def entries(self) -> list[GrantedKey]:
        prefixes = (GrantedKey(p, "" if p == WHOLE_STORE else p, True) for p in self.prefixes)
        keys = (GrantedKey(k, k.removesuffix(WILDCARD), k.endswith(WILDCARD)) for k in self.keys)
        return [*prefixes, *keys]

    def applies_in(self, environment: str) -> bool:
        return not self.environments or environment in self.environments
