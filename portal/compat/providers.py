"""0.2.0's functions and tables that took a provider's name, over the providers' objects."""

from dataclasses import dataclass
from typing import Any

from portal import providers
from portal.documents.platform import Route
from portal.policy.backend_policies import Scope
from portal.providers.base import Policy

_ALL = providers.PROVIDERS


@dataclass(frozen=True)
class KeyRules:
    key: str
    advice: str
    version: str
    version_advice: str
    separators: tuple[str, ...] = ("/",)


PROVIDERS = tuple(_ALL)
RULES = {
    name: KeyRules(p.key_pattern, p.key_advice, p.version_pattern, p.version_advice, p.separators)
    for name, p in _ALL.items()
}
LISTABLE = {name: (p.block, p.login_methods) for name, p in _ALL.items() if p.login_methods}
MODULES = {name: f"syncapp.backends.{block}" for name, (block, _) in LISTABLE.items()}


def check_key(provider: str, key: str) -> None:
    _ALL[provider].check_key(key)


def check_granted_key(provider: str, key: str) -> None:
    _ALL[provider].check_granted_key(key)


def check_find_path(provider: str, path: str) -> None:
    _ALL[provider].check_find_path(path)


def check_version(provider: str, version: str) -> None:
    _ALL[provider].check_version(version)


def check_prefix(provider: str, prefix: str) -> None:
    _ALL[provider].check_prefix(prefix)


def found_below(provider: str, path: str) -> str:
    return _ALL[provider].found_below(path)


def needs_property(provider: str, key: str) -> bool:
    return _ALL[provider].needs_property(key)


def comparable(provider: str, key: str) -> str:
    return _ALL[provider].comparable(key)


def is_opaque_id(provider: str, key: str) -> bool:
    return _ALL[provider].is_opaque_id(key)


def identity(provider: str, key: str) -> str:
    return _ALL[provider].identity(key)


def reaches(provider: str, reference: str, key: str) -> bool:
    return _ALL[provider].reaches(reference, key)


def remote_key(route: Route, key: str, *, reads_metadata: bool = False) -> str:
    return route.remote_key(key, reads_metadata=reads_metadata)


def write(scope: Scope, policy: Policy) -> None:
    scope.provider.write_policy(scope, policy)


def managed_basics(prefix: str) -> list[Any]:
    from portal.web.editor.store_controls import managed_controls

    return managed_controls(prefix)[:2]


def managed_details(prefix: str) -> list[Any]:
    from portal.web.editor.store_controls import managed_controls

    return managed_controls(prefix)[2:]
