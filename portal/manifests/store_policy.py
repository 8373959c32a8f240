"""Rules for managed stores and the identities under which they are written."""

import re
from collections.abc import Iterator

from portal.manifests.estate import Estate
from portal.manifests.fields import field_names
from portal.manifests.platform import BackendSpec, Provider, Route, TenantSpec
from portal.manifests.platform.managed import IAM_ROLE_ARN, Identity, ManagedStore
from portal.manifests.problems import Finding, Problem
from portal.manifests.sources import is_private
from portal.manifests.stores import role_arn

# The providers whose stores can be managed, each with the block that says where it is.
_BLOCKS: dict[Provider, str] = {
    "vault": "vault",
    "aws-secrets-manager": "aws",
    "aws-parameter-store": "aws",
    "ibm-secrets-manager": "ibm",
}
_STORE_FIELDS = {
    "vault": ("controllerClass", "authMount", "audience"),
    "aws": ("controllerClass", "operatorRole", "oidcIssuers"),
    "ibm": ("controllerClass", "iamEndpoint"),
}
_IDENTITY_FIELDS = {
    "vault": ("role", "serviceAccount"),
    "aws": ("role", "serviceAccount", "externalId"),
    "ibm": ("trustedProfile", "apiKeySecret"),
}
_ROLES = {
    "vault": (r"\w(?:[-\w.]*\w)?", "A Vault role's name has letters, digits, '-', '_' and '.'."),
    "aws": (rf"[-\w+=,.@]{{1,64}}|{IAM_ROLE_ARN}", "Give the IAM role's name, or its whole ARN."),
}


def store_problems(estate: Estate) -> Iterator[Problem]:
    """Check an estate in which every grant names a backend that exists."""
    for name, backend in estate.backends.items():
        for finding in dict.fromkeys([*_backend(backend), *_reserved_stores(estate, name)]):
            yield Problem(f"Backend {name}", *finding)
    for name, tenant in estate.tenants.items():
        for finding in dict.fromkeys(
            [
                *_identities(estate, tenant),
                *_agreement(estate, tenant),
                *_irsa_accounts(estate, tenant),
            ]
        ):
            yield Problem(f"Tenant {name}", *finding)


def _store_field(backend: BackendSpec, environment: str) -> str:
    override = backend.environments.get(environment)
    return f"spec.environments.{environment}.store" if override and override.store else "spec.store"


def _backend(backend: BackendSpec) -> Iterator[Finding]:
    for environment in ("", *backend.environments):
        route = backend.route(environment)
        if route.managed is None:
            continue
        field = f"{_store_field(backend, environment)}.managed"
        if (block := _BLOCKS.get(backend.provider)) is None:
            yield field, "not-applicable", _only_existing(backend.provider)
        elif getattr(route, block) is None:
            yield f"spec.{block}", "required", f"A managed store is written from the {block} block."
        else:
            yield from _only(route.managed, _STORE_FIELDS[block], field, backend.provider)
            yield from _plain_addresses(route, route.managed, block)


def _only_existing(provider: Provider) -> str:
    return f"The portal writes no store for {provider}. Name one under store.existing."


def _only(
    part: ManagedStore | Identity, allowed: tuple[str, ...], field: str, provider: Provider
) -> Iterator[Finding]:
    for name, attribute in field_names(type(part)).items():
        if getattr(part, attribute) and name not in allowed:
            message = f"The fields for {provider} are {', '.join(allowed)}. Remove this one."
            yield f"{field}.{name}", "not-applicable", message


def _plain_addresses(route: Route, managed: ManagedStore, block: str) -> Iterator[Finding]:
    vault = route.vault.server if route.vault else None
    ibm = route.ibm.service_url if route.ibm else None
    for address in filter(None, (vault, ibm, managed.iam_endpoint)):
        if not is_private(address):
            message = f"Use https:// for {address}: a store sends a tenant's credential there."
            yield f"spec.{block}", "tls-required", message


def _reserved_stores(estate: Estate, name: str) -> Iterator[Finding]:
    for environment in estate.approvals:
        route = estate.route(name, environment)
        if route.managed or route.store.kind != "SecretStore":
            continue
        for other in estate.backends:
            taken = estate.route(other, environment)
            if taken.managed and taken.store == route.store:
                yield (
                    f"{_store_field(estate.backends[name], environment)}.existing.name",
                    "protected-name",
                    f"The portal writes stores of this name for {other}. Choose another.",
                )


def _identities(estate: Estate, tenant: TenantSpec) -> Iterator[Finding]:
    for index, grant in enumerate(tenant.backends):
        if grant.identity is None:
            continue
        field, provider = f"spec.backends[{index}].identity", estate.backends[grant.name].provider
        if (block := _BLOCKS.get(provider)) is None:
            yield field, "not-applicable", _only_existing(provider)
            continue
        yield from _only(grant.identity, _IDENTITY_FIELDS[block], field, provider)
        for environment in filter(grant.applies_in, estate.approvals):
            yield from _identity(grant.identity.in_environment(environment), block, field)


def _identity(identity: Identity, block: str, field: str) -> Iterator[Finding]:
    if block == "ibm":
        if bool(identity.trusted_profile) == bool(identity.api_key_secret):
            yield field, "invalid-value", "Set exactly one of trustedProfile and apiKeySecret."
    elif not identity.role:
        yield f"{field}.role", "required", "Name the role that the tenant's stores take."
    elif not re.fullmatch(_ROLES[block][0], identity.role):
        yield f"{field}.role", "invalid-value", _ROLES[block][1]
    elif block == "aws" and identity.external_id and identity.service_account:
        message = "An external id is for an assumed role. Remove it, or the service account."
        yield f"{field}.externalId", "not-applicable", message


def _irsa_accounts(estate: Estate, tenant: TenantSpec) -> Iterator[Finding]:
    roles: dict[tuple[str, str], str] = {}
    for index, grant in enumerate(tenant.backends):
        if grant.identity is None or not (account := grant.identity.service_account):
            continue
        for environment in filter(grant.applies_in, estate.approvals):
            route = estate.route(grant.name, environment)
            role = grant.identity.in_environment(environment).role
            if role and route.aws and _BLOCKS.get(route.provider) == "aws":
                arn = role_arn(route.aws, role)
                if roles.setdefault((environment, account), arn) != arn:
                    yield (
                        f"spec.backends[{index}].identity.serviceAccount",
                        "conflicting-grants",
                        "An earlier grant gives this account another IAM role. Rename either.",
                    )


def _agreement(estate: Estate, tenant: TenantSpec) -> Iterator[Finding]:
    first: dict[tuple[str, str, str], tuple[int, object]] = {}
    reported = set()
    for index, grant in enumerate(tenant.backends):
        for environment in filter(grant.applies_in, estate.approvals):
            identity = grant.identity and grant.identity.in_environment(environment)
            for name, value in (
                ("identity", identity),
                ("controllerClass", grant.controller_class),
            ):
                if value is None:
                    continue
                earlier, other = first.setdefault((grant.name, environment, name), (index, value))
                if other != value and (index, name) not in reported:
                    reported.add((index, name))
                    yield (
                        f"spec.backends[{index}].{name}",
                        "conflicting-grants",
                        f"spec.backends[{earlier}] sets another for {grant.name} in {environment}, "
                        "and a namespace has one store. Set it once, or part their environments.",
                    )
