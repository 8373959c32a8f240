"""What a tenant may reach: namespaces, and keys."""

from typing import Annotated

from pydantic import Field

from portal.documents.fields import DNS_LABEL, Name, Schema, Trimmed, matching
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


class BackendGrant(Schema):
    name: Name
    prefixes: list[Trimmed] = Field(default=[], max_length=100)
    keys: list[Trimmed] = Field(default=[], max_length=500)
    environments: list[Name] = Field(default=[], max_length=100)
    shared: bool = False
    allow_find: bool = False
    identity: Identity | None = None
    controller_class: ControllerClass | None = None

    def applies_in(self, environment: str) -> bool:
        return not self.environments or environment in self.environments
