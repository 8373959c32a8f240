"""What a tenant may reach: namespaces, and keys."""

from typing import Annotated, NamedTuple

from pydantic import Field

from portal.documents.fields import (
    DNS_SUBDOMAIN,
    Labels,
    Name,
    NamespacePattern,
    Schema,
    Trimmed,
    matching,
)
from portal.documents.places import WHOLE_STORE, WILDCARD
from portal.documents.platform.managed import ControllerClass, Identity

_SecretPattern = Annotated[
    Trimmed,
    matching(
        rf"(?=.{{1,253}}$)(?:{DNS_SUBDOMAIN}|[a-z0-9][-a-z0-9.]*\*)",
        "Use a Secret's name, or a prefix with one trailing *. For all names, leave secrets out.",
    ),
]


class NamespaceGrant(Schema):
    environment: Name
    names: list[NamespacePattern] = Field(min_length=1, max_length=500)
    secrets: list[_SecretPattern] = Field(default=[], max_length=100)
    cluster_labels: Labels = {}

    def has_secret(self, name: str) -> bool:
        """Tell whether `secrets` takes in this name."""
        return any(
            name.startswith(granted[:-1]) if granted.endswith(WILDCARD) else name == granted
            for granted in self.secrets
        )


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
