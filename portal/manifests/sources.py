"""The services behind a backend that the portal lists, and the log-in for each."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from portal.manifests.platform import BackendSpec, Provider, Route
from portal.manifests.platform.catalogue import Login, Method
from portal.manifests.problems import Finding, did_you_mean

# The providers that have a catalogue: each one's connection block, and its ways to log in.
LISTABLE: dict[Provider, tuple[str, tuple[Method, ...]]] = {
    "vault": ("vault", ("token", "approle", "kubernetes")),
    "aws-secrets-manager": ("aws", ("ambient", "assume-role")),
    "aws-parameter-store": ("aws", ("ambient", "assume-role")),
    "ibm-secrets-manager": ("ibm", ("api-key",)),
}


@dataclass(frozen=True)
class Source:
    """One key space of a backend."""

    route: Route
    environments: list[str]
    login_name: str
    login: Login


def sources_of(backend: BackendSpec, environments: Collection[str]) -> list[Source]:
    if backend.catalogue is None:
        return []
    by_key_space: dict[str, list[str]] = {}
    for environment in sorted(environments):
        by_key_space.setdefault(backend.route(environment).key_space, []).append(environment)
    logins, sources = backend.catalogue.logins, []
    for names in by_key_space.values():
        name = next((name for name in names if name in logins), "")
        sources.append(Source(backend.route(name or names[0]), names, name, logins[name]))
    return sources


def catalogue_findings(backend: BackendSpec, environments: Collection[str]) -> Iterator[Finding]:
    if backend.catalogue is None:
        return
    if backend.provider not in LISTABLE:
        message = f"Only {', '.join(LISTABLE)} have a catalogue. Leave it out."
        yield "spec.catalogue", "no-catalogue", message
        return
    block, methods = LISTABLE[backend.provider]
    for name, login in backend.catalogue.logins.items():
        field = f"spec.catalogue.environments.{name}" if name else "spec.catalogue.login"
        if name and name not in environments:
            message = f"There is no environment {name}.{did_you_mean(name, environments)}"
            yield field, "unknown-environment", message
        if login.method not in methods:
            yield f"{field}.method", "invalid-value", f"Use one of {', '.join(methods)}."
    routes = [backend.route(name) for name in ("", *backend.environments)]
    if not all(getattr(route, block) for route in routes):
        yield f"spec.{block}", "required", "A catalogue needs to know where the service is."
    if not all(is_private(url) for route in routes for url in _addresses(route)):
        message = "Use https://: the catalogue's credential is never sent in the clear."
        yield f"spec.{block}", "tls-required", message
    for source in sources_of(backend, environments):
        if _borrows_credential(backend, source):
            yield (
                "spec.catalogue.environments",
                "login-required",
                f"{source.environments[-1]} has a Vault of its own, to which the other's "
                "credential is not sent. Give it a log-in here.",
            )


def _addresses(route: Route) -> list[str]:
    ibm = [route.ibm.service_url, route.ibm.iam_endpoint] if route.ibm else []
    return [url for url in (route.vault.server if route.vault else None, *ibm) if url]


def is_private(url: str) -> bool:
    """Tell whether a credential may be sent there."""
    parts = urlsplit(url)
    try:
        return parts.scheme == "https" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return parts.hostname == "localhost"


def _borrows_credential(backend: BackendSpec, source: Source) -> bool:
    own, other = backend.vault, source.route.vault
    is_elsewhere = bool(own and other and own.server.lower() != other.server.lower())
    return is_elsewhere and source.login.needs_credential and not source.login_name
