"""A tenant's ACL policy for Vault or OpenBao, and its role for the Kubernetes log-in."""

from __future__ import annotations

import json
from shlex import join
from typing import TYPE_CHECKING

from portal.documents.canonical import Json
from portal.documents.places import Place
from portal.providers.base import Policy, PolicyFile
from portal.providers.vault.connection import VaultConnection, auth_mount

if TYPE_CHECKING:
    from portal.policy.backend_policies import Scope

# The service account and namespace of ESO's Helm chart, as it is commonly installed.
_OPERATOR = "external-secrets"


def write(scope: Scope, policy: Policy) -> None:
    if (vault := scope.route.vault) is None:
        return
    flags = [f"-namespace={vault.namespace}"] if vault.namespace else []
    rules = PolicyFile(f"{scope.name}.hcl", "What the tenant may read", acl_policy(scope, vault))
    policy.files.append(rules)
    policy.commands.append(join(["vault", "policy", "write", *flags, scope.name, rules.name]))
    if any(map(_has_wildcard, (*scope.prefixes, *scope.keys))):
        policy.notes.append("Vault takes a segment '+' for a wildcard, so such names are left out.")
    if scope.store:
        file = PolicyFile.of_json(f"{scope.name}.role.json", "Who may log in", login_role(scope))
        policy.files.append(file)
        policy.commands += (
            join(["vault", "write", *flags, path, f"@{file.name}"]) for path in role_paths(scope)
        )
        if scope.store.is_the_operator:
            policy.notes.append(f"If ESO does not run as {_OPERATOR}/{_OPERATOR}, edit the role.")


def _has_wildcard(name: str) -> bool:
    return "+" in name.removesuffix("*").split("/")


def acl_policy(scope: Scope, vault: VaultConnection) -> str:
    # A mapping with metadataPolicy: Fetch reads metadata/, and so does find.
    trees = [""] if vault.version == "v1" else ["data/", "metadata/"]
    capabilities: dict[tuple[str, str], list[str]] = {}
    for name in (*(f"{prefix}*" for prefix in scope.prefixes), *scope.keys):
        capabilities |= {(tree, name): ["read"] for tree in trees}
        # Vault applies only the longest rule that matches, so each one inside needs `list` too.
        if name.startswith((*scope.find_prefixes,)):
            capabilities[trees[-1], name] = ["read", "list"]
    rules = (
        f'path "{vault.mount}/{tree}{name}" {{\n  capabilities = {json.dumps(allowed)}\n}}\n'
        for (tree, name), allowed in sorted(capabilities.items())
        if not _has_wildcard(name)
    )
    use = scope.use
    return "\n".join(
        [f"# The grants of {use.tenant} on {use.backend} in {use.environment}", *rules]
    )


def login_role(scope: Scope) -> Json:
    accounts, namespaces, audiences = set(), set(), set()
    for holder in (holders := scope.holders()):
        account = holder.store.identity.service_account
        accounts.add(account or _OPERATOR)
        namespaces.update(holder.namespaces if account else [_OPERATOR])
        audiences.add(holder.store.managed.audience if account else None)
    # A role takes one audience, or else any token that the cluster accepts.
    audience = audiences.pop() if len(audiences) == 1 else None
    return {
        "bound_service_account_names": sorted(accounts),
        "bound_service_account_namespaces": sorted(namespaces),
        "token_policies": sorted(holder.policy for holder in holders),
        "token_ttl": "15m",
        "token_max_ttl": "15m",
    } | ({"audience": audience} if audience else {})


def role_paths(scope: Scope) -> list[str]:
    paths = {
        f"auth/{auth_mount(holder.store.managed, Place(holder.environment, cluster, ''))}"
        f"/role/{holder.store.identity.role}"
        for holder in scope.holders()
        if holder.policy == scope.name
        for cluster in holder.clusters or ["CLUSTER"]
    }
    return sorted(paths)
