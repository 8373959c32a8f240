"""What catalogues and revoked keys add to the checks of a platform change."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from portal.catalogue.listings import environment_names, fleet_for
from portal.documents.fields import Ref
from portal.documents.problems import Problem
from portal.fleet.models import Backend
from portal.policy.estate import Estate
from portal.policy.revocations import revoked_among, revoked_by_key_space


def catalogue_problems(estate: Estate, touched: Collection[Ref]) -> Iterator[Problem]:
    """`touched` is what the change edits or removes. The database has it as it was before."""
    has_overrides = any(backend.overrides for backend in estate.backends.values())
    kinds = ("Backend", "Environment", *["Cluster"] * has_overrides)
    if any(ref.kind in kinds for ref in touched):
        environments = environment_names()
        yield from _orphaned_logins(estate, set(environments) - set(estate.environments))
        yield from _lost_revocations(estate, environments)


def _orphaned_logins(estate: Estate, removed: set[str]) -> Iterator[Problem]:
    """The backend could not be edited again as it is, so none of its keys could be revoked."""
    for name, backend in estate.backends.items():
        logins = backend.catalogue.environments if backend.catalogue else {}
        for environment in sorted(removed.intersection(logins)):
            message = f"The catalogue of {name} has a log-in for it. Remove that first."
            yield Problem(f"Environment {environment}", "", "in-use", message)


def _lost_revocations(estate: Estate, environments: list[str]) -> Iterator[Problem]:
    """A new backend, address, environment or label must not be a new way to a revoked key."""
    stored = list(Backend.objects.order_by("name"))  # Removing a backend restores nothing.
    revoked: dict[str, dict[str, str]] = defaultdict(dict)
    fleet = fleet_for(stored)
    for backend in stored:
        for key_space, key in revoked_by_key_space(backend.parsed.spec, environments, fleet):
            revoked[key_space][key] = backend.name
    if not revoked:
        return
    reached = {
        (backend.name, environment, route.key_space)
        for backend in stored
        if backend.removed_at is None
        for environment in environments
        for route in backend.parsed.spec.routes(environment, fleet)
    }
    for name, spec in estate.backends.items():
        lost: dict[tuple[str, str], list[str]] = defaultdict(list)
        for environment in estate.environments:
            spaces = sorted({route.key_space for route in estate.routes(name, environment)})
            for key_space in (at for at in spaces if (name, environment, at) not in reached):
                for key, origin in revoked[key_space].items():
                    if not revoked_among(spec, environment, [key]):
                        lost[key, origin].append(environment)
        for (key, origin), where in lost.items():
            message = (
                f"{key} was revoked in {origin}, and this change would reach it again. Add "
                f"{{key: {key}, environments: [{', '.join(where)}]}} to the revokedKeys of {name}."
            )
            yield Problem(f"Backend {name}", "spec.revokedKeys", "key-revoked", message)
