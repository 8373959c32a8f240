"""What a manifest cannot say: whose mapping it becomes, and where that goes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from portal.documents.canonical import Json
from portal.documents.fields import DNS_LABEL
from portal.documents.platform import Route
from portal.documents.problems import InvalidDocuments, Problem
from portal.providers.base import ProviderName


@dataclass(frozen=True, slots=True)
class Target:
    tenant: str
    backend: str
    environment: str
    namespace: str | None = None  # For an object that names none.
    cluster: str | None = None
    provider: ProviderName | None = None
    mount: str | None = None
    kv_version: str | None = None
    store: str | None = None  # Which of the input's stores the backend stands for.
    usual_store: str | None = None  # The backend's own, which is preferred if the input reads it.
    usual_kind: str | None = field(default=None, kw_only=True)
    has_flags: bool = True  # Whether advice may name the command's flags. The portal has fields.
    address: Json | None = field(
        default=None, compare=False
    )  # Where the backend says it is, as a store would.
    # For an object's further stores, by `NAME` or `KIND/NAME`.
    other_backends: Mapping[str, "Target"] = field(default_factory=dict, compare=False)

    def check(self) -> None:
        """Say once what would otherwise be wrong with every mapping."""
        message = "Use at most 63 lower-case letters, digits and '-'."
        if problems := [
            Problem("", option, "invalid-value", message)
            for option in ("tenant", "backend", "environment", "namespace", "cluster")
            if (name := getattr(self, option)) is not None and not re.fullmatch(DNS_LABEL, name)
        ]:
            raise InvalidDocuments(problems)
        if not all(re.fullmatch(DNS_LABEL, t.backend) for t in self.other_backends.values()):
            message = "Write STORE=BACKEND, with a backend's name."
            raise InvalidDocuments([Problem("", "other-store", "invalid-value", message)])

    def on(self, route: Route) -> "Target":
        """Add what the portal knows about the backend."""
        known = replace(
            self,
            provider=route.provider,
            usual_store=route.store.name,
            usual_kind=route.store.kind,
            has_flags=False,
            address=route.connection.store_address if route.connection else None,
        )
        mount = route.kv_mount
        return replace(known, mount=mount.path, kv_version=mount.version) if mount else known
