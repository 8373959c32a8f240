"""Rules for managed stores and the identities under which they are written."""

from collections.abc import Iterable, Iterator
from itertools import product

from portal.documents.fields import field_names
from portal.documents.platform import BackendSpec, TenantSpec
from portal.documents.platform.managed import Identity, ManagedStore
from portal.documents.problems import Finding, Problem
from portal.policy.estate import Estate
from portal.policy.sources import is_private
from portal.policy.tenant_stores import TenantStore
from portal.providers import PROVIDERS
from portal.providers.base import FormField, ProviderName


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
                *_shared_accounts(estate, tenant),
            ]
        ):
            yield Problem(f"Tenant {name}", *finding)


def _store_field(backend: BackendSpec, environment: str, number: int) -> str:
    if number and backend.overrides[number - 1].store:
        return f"spec.overrides[{number - 1}].store"
    override = backend.environments.get(environment)
    return f"spec.environments.{environment}.store" if override and override.store else "spec.store"


def _backend(backend: BackendSpec) -> Iterator[Finding]:
    for environment, number in product(
        ("", *backend.environments), range(len(backend.overrides) + 1)
    ):
        route = backend.route(environment, number)
        if route.managed is None:
            continue
        field = f"{_store_field(backend, environment, number)}.managed"
        block = (provider := PROVIDERS[backend.provider]).block
        if not provider.identity_fields:
            yield field, "not-applicable", _only_existing(backend.provider)
        elif block not in route.blocks:
            yield f"spec.{block}", "required", f"A managed store is written from the {block} block."
        else:
            allowed = ("controllerClass", *_names(provider.store_fields))
            yield from _only(route.managed, allowed, field, backend.provider)
            urls = [url for connection in route.blocks.values() for url in connection.service_urls]
            for url in filter(None, [*urls, route.managed.iam_endpoint]):
                if not is_private(url):
                    message = f"Use https:// for {url}: a store sends a tenant's credential there."
                    yield f"spec.{block}", "tls-required", message


def _names(fields: Iterable[FormField]) -> tuple[str, ...]:
    return tuple(field.path.partition(".")[0] for field in fields)


def _only_existing(provider: ProviderName) -> str:
    return f"The portal writes no store for {provider}. Name one under store.existing."


def _only(
    part: ManagedStore | Identity, allowed: tuple[str, ...], field: str, provider: ProviderName
) -> Iterator[Finding]:
    for name, attribute in field_names(type(part)).items():
        if getattr(part, attribute) and name not in allowed:
            message = f"The fields for {provider} are {', '.join(allowed)}. Remove this one."
            yield f"{field}.{name}", "not-applicable", message


def _reserved_stores(estate: Estate, name: str) -> Iterator[Finding]:
    backend = estate.backends[name]
    for environment, number in product(estate.approvals, range(len(backend.overrides) + 1)):
        route = estate.route(name, environment, number)
        if route.managed or route.store.kind != "SecretStore":
            continue
        for other in estate.backends:
            taken = (r.store.name for r in estate.routes(other, environment) if r.managed)
            if route.store.name.partition(".")[0] in taken:
                yield (
                    f"{_store_field(backend, environment, number)}.existing.name",
                    "protected-name",
                    f"The portal writes stores of this name for {other}. Choose another.",
                )


def _identities(estate: Estate, tenant: TenantSpec) -> Iterator[Finding]:
    for index, grant in enumerate(tenant.backends):
        if grant.identity is None:
            continue
        field = f"spec.backends[{index}].identity"
        provider = PROVIDERS[estate.backends[grant.name].provider]
        if not provider.identity_fields:
            yield field, "not-applicable", _only_existing(provider.name)
            continue
        yield from _only(grant.identity, _names(provider.identity_fields), field, provider.name)
        for environment in filter(grant.applies_in, estate.approvals):
            yield from provider.identity_findings(grant.identity.in_environment(environment), field)


def _shared_accounts(estate: Estate, tenant: TenantSpec) -> Iterator[Finding]:
    """Two backends' stores may use one ServiceAccount, which has one value for each annotation."""
    first: dict[tuple[str, str, str], str] = {}
    for index, grant in enumerate(tenant.backends):
        if grant.identity is None or not (account := grant.identity.service_account):
            continue
        for environment in filter(grant.applies_in, estate.approvals):
            route = estate.route(grant.name, environment)
            identity = grant.identity.in_environment(environment)
            store = TenantStore(route, route.managed or ManagedStore(), identity, "")
            for name, value in PROVIDERS[route.provider].account_annotations(store).items():
                if first.setdefault((environment, account, name), value) != value:
                    yield (
                        f"spec.backends[{index}].identity.serviceAccount",
                        "conflicting-grants",
                        "An earlier grant gives this account another identity. Rename either.",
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
