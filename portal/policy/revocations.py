"""Revoked keys: which references reach one, and how a backend's list of them may change."""

from collections.abc import Collection, Iterable, Iterator

from portal.documents.platform import BackendSpec
from portal.documents.platform.backend import Fleet
from portal.documents.problems import Finding, Violation, did_you_mean
from portal.providers import PROVIDERS


def revoked_among(backend: BackendSpec, environment: str, references: Iterable[str]) -> list[str]:
    """Return those of a delivery's keys that fetch a revoked one."""
    revoked = [entry.key for entry in backend.revoked_keys if entry.applies_in(environment)]
    if not revoked:
        return []
    fetches, numbers = PROVIDERS[backend.provider].fetches, range(len(backend.overrides) + 1)
    spaces = {backend.route(environment, number).key_space for number in numbers}
    return [r for r in references if any(fetches(r, k, at, at) for k in revoked for at in spaces)]


def revoked_by_key_space(
    backend: BackendSpec, environments: Collection[str], fleet: Fleet | None = None
) -> Iterator[tuple[str, str]]:
    """Yield each key space with each key that none of the environments may fetch from it."""
    keys: dict[str, set[str]] = {}
    for environment in environments if backend.revoked_keys else ():
        here = {entry.key for entry in backend.revoked_keys if entry.applies_in(environment)}
        for route in backend.routes(environment, fleet):
            keys.setdefault(route.key_space, set(here)).intersection_update(here)
    yield from ((key_space, key) for key_space, names in keys.items() for key in sorted(names))


def revocation_findings(
    before: BackendSpec | None, after: BackendSpec, environments: Collection[str]
) -> Iterator[Finding]:
    known = before.revoked_keys if before else []
    for index, entry in enumerate(after.revoked_keys):
        if entry.restored or entry in known:
            continue
        field = f"spec.revokedKeys[{index}]"
        try:
            PROVIDERS[after.provider].check_key(entry.key)
        except Violation as violation:
            yield f"{field}.key", violation.code, violation.message
        for name in entry.environments:
            if name not in environments:
                message = f"There is no environment {name}.{did_you_mean(name, environments)}"
                yield f"{field}.environments", "unknown-environment", message
    kept = {(entry.subject, entry.revision) for entry in after.revoked_keys}
    for entry in known:
        if not entry.restored and (entry.subject, entry.revision) not in kept:
            yield (
                "spec.revokedKeys",
                "key-revoked",
                f"{entry.key} is revoked, and this document leaves that out. Copy its entry from "
                "the stored document. To deliver the key again, add restored: true to the entry.",
            )
