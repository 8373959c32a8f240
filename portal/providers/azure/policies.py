"""A tenant's role assignment and federated credentials on Azure, as a script of az commands."""

from __future__ import annotations

from collections.abc import Iterator
from shlex import join, quote
from typing import TYPE_CHECKING

from portal.documents.canonical import digest_of
from portal.providers.azure.connection import AzureConnection
from portal.providers.base import Policy, PolicyFile

if TYPE_CHECKING:
    from portal.policy.backend_policies import Scope

_NAME = "@Resource[Microsoft.KeyVault/vaults/secrets:name]"
_READS_A_VALUE = "ActionMatches{'Microsoft.KeyVault/vaults/secrets/getSecret/action'}"
_MOST_CREDENTIALS = 20  # Of one identity.
_NO_ISSUER = "OIDC_ISSUER_OF_"
_IDENTITY = (
    '--identity-name "${IDENTITY_NAME:?the name of the managed identity}" '
    '--resource-group "${RESOURCE_GROUP:?the resource group of the managed identity}"'
)


def vault_id(azure: AzureConnection | None) -> str:
    name = quote(azure.vault_name) if azure else "VAULT"
    return f"VAULT_ID=$(az keyvault show --name={name} --query id --output tsv)"


def write(scope: Scope, policy: Policy) -> None:
    if scope.route.azure is None:
        policy.notes.append("A policy needs the vault. Give the Backend an azure block.")
        return
    if not (scope.prefixes or scope.keys):
        policy.notes.append("The grants name no key yet, so no role is assigned.")
        return
    credentials = list(dict.fromkeys(_credentials(scope)))
    script = "\n".join(
        ["set -e", vault_id(scope.route.azure), _assignment(scope), *credentials, ""]
    )
    policy.files.append(
        PolicyFile(f"{scope.name}.sh", "What the tenant may read, and who may log in", script)
    )
    policy.commands.append(f"sh {scope.name}.sh")
    if "" not in scope.prefixes:
        policy.notes.append(
            "The condition needs a vault under Azure RBAC, and is a preview feature. It compares "
            "in lower case, and does not hide names. Otherwise give each tenant its own vault."
        )
    policy.notes.append(
        "The role reads secrets: cert/ and key/ need others. Delete an earlier assignment first. "
        "A credential names one namespace, so run this again when the tenant has a new one."
    )
    if _NO_ISSUER in script:
        policy.notes.append(
            f"Replace {_NO_ISSUER}..., or set store.managed.oidcIssuers in the Backend."
        )
    if len(credentials) > _MOST_CREDENTIALS:
        policy.notes.append("An identity takes 20 federated credentials. Use fewer namespaces.")


def _assignment(scope: Scope) -> str:
    client = scope.store.identity.client_id if scope.store else None
    assignee = client or '"${CLIENT_ID:?the client id of the existing store}"'
    command = f'az role assignment create --assignee {assignee} --scope "$VAULT_ID"'
    command += " --role 'Key Vault Secrets User'"
    if "" in scope.prefixes:
        return command
    name_of = scope.provider.comparable
    tests = [f"{_NAME} StringStartsWith '{name_of(prefix)}'" for prefix in scope.prefixes]
    tests += (f"{_NAME} StringEquals '{name_of(key)}'" for key in scope.keys)
    condition = f"((!({_READS_A_VALUE})) OR ({' OR '.join(dict.fromkeys(tests))}))"
    return f"{command} --condition-version 2.0 --condition {quote(condition)}"


def _credentials(scope: Scope) -> Iterator[str]:
    for holder in scope.holders(keep_patterns=False):
        for cluster in holder.clusters:
            issuer = holder.store.managed.oidc_issuers.get(cluster, _NO_ISSUER + cluster)
            for namespace in holder.namespaces:
                subject = (
                    f"system:serviceaccount:{namespace}:{holder.store.identity.service_account}"
                )
                options = ["--name", f"secret-portal-{digest_of([issuer, subject])[:16]}"]
                options += ["--issuer", issuer, "--subject", subject]
                options += ["--audiences", "api://AzureADTokenExchange"]
                yield f"az identity federated-credential create {_IDENTITY} {join(options)}"
