"""Vault and OpenBao, with a KV engine of version 1 or 2."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.places import Place
from portal.documents.problems import Finding
from portal.providers.base import CataloguePolicy, FormField, Policy, Provider, present
from portal.providers.keys import PATH, PATH_ADVICE
from portal.providers.vault import policies
from portal.providers.vault.connection import auth_mount
from portal.providers.vault.importing import VaultImports

if TYPE_CHECKING:
    from portal.documents.platform import Route
    from portal.documents.platform.managed import Identity
    from portal.policy.backend_policies import Scope
    from portal.policy.identities import Use
    from portal.policy.tenant_stores import TenantStore


class Vault(Provider):
    name = "vault"
    title = "Vault"
    imports = VaultImports()

    key_pattern = PATH
    key_advice = f"the path below the mount, with no leading slash: {PATH_ADVICE}"
    version_pattern, version_advice = r"[0-9]{1,9}", "a version number"
    has_folders = find_name_hides_tags = True

    block, owns_block = "vault", True
    missing_block = "A Vault backend needs its server and mount."
    login_methods = ("token", "approle", "kubernetes")
    connection_help = "Vault needs a server and a mount. Leave this empty for any other provider."
    connection_fields = (
        FormField("server", "Vault server", "https://vault.example"),
        FormField("mount", "Mount", "secret"),
        FormField("version", "KV version", blank="Default (v2)", choices=("v1", "v2")),
        FormField("namespace", "Vault namespace", in_overrides=False),
        FormField(
            "caData",
            "CA certificate",
            help="As PEM, for a private CA.",
            widget="prose",
            in_overrides=False,
        ),
    )
    store_fields = (
        FormField("authMount", "Vault log-in mount", blank="kubernetes"),
        FormField("audience", "Vault token audience", in_overrides=False),
    )
    identity_fields = (
        FormField("role", "Store's role", blank="If managed"),
        FormField("serviceAccount", "Service account"),
    )

    failure_phrases = (
        ("backend-unreachable", r"Code: 412"),  # A standby that has not caught up.
        ("property-missing", r"cannot find secret data for key"),
        ("reference-invalid", r"operations with kv version v1"),
        ("store-misconfigured", r"failed to find data field|isn't a valid kv v2 path"),
    )

    def store_provider(self, store: TenantStore, place: Place) -> Json:
        vault, account = store.route.vault, store.identity.service_account
        assert vault is not None  # noqa: S101
        audiences = store.managed.audience and [store.managed.audience]
        log_in = present(
            mountPath=auth_mount(store.managed, place),
            role=store.identity.role,
            serviceAccountRef=account and present(name=account, audiences=audiences),
        )
        settings = present(
            server=vault.server,
            path=vault.mount,
            version=vault.version or "v2",
            namespace=vault.namespace,
            caBundle=vault.ca_data,
            auth={"kubernetes": log_in},
        )
        return {"vault": settings}

    def identity_findings(self, identity: Identity, field: str) -> Iterator[Finding]:
        if not identity.role:
            yield f"{field}.role", "required", "Name the role that the tenant's stores take."
        elif not re.fullmatch(r"\w(?:[-\w.]*\w)?", identity.role):
            message = "A Vault role's name has letters, digits, '-', '_' and '.'."
            yield f"{field}.role", "invalid-value", message

    def principal(self, store: TenantStore, use: Use) -> object:
        vault, role = store.route.vault, store.identity.role
        # A cluster is in one environment, so a mount for each cluster is one for each of these.
        mount = auth_mount(store.managed, Place(use.environment, f"${use.environment}", ""))
        return vault and role and (vault.server, vault.namespace, mount, role.lower())

    def write_policy(self, scope: Scope, policy: Policy) -> None:
        policies.write(scope, policy)

    def catalogue_policy(self, route: Route) -> CataloguePolicy:
        assert route.vault is not None  # noqa: S101
        rules = {"*": ["list"]}  # On KV v1, `read` gives the value.
        if route.vault.version != "v1":
            rules = {"metadata/*": ["list", "read"], "subkeys/*": ["read"]}
        text = "\n".join(
            f'path "{route.vault.mount}/{path}" {{\n  capabilities = {json.dumps(verbs)}\n}}\n'
            for path, verbs in rules.items()
        )
        advice = "Give the portal's token or role this policy, and Vault's default."
        return CataloguePolicy("vault-hcl", advice, text)
