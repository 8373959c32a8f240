"""A mapping in one place: what it reads from each backend, whether it may, and its objects."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from portal.documents.canonical import Json
from portal.documents.generators import BY_KIND, generator_object
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.platform import Route
from portal.documents.problems import Problem, Violation
from portal.documents.rendering import render_spec
from portal.policy.estate import Estate
from portal.policy.generators import generator_for
from portal.policy.grants import grant_problems, keys_at

Keys = dict[str, list[str]]  # By backend.


@dataclass(frozen=True, slots=True)
class Rendered:
    spec: Json
    generators: list[Json]  # The kind, name and spec of each that the tenant may have.


def keys_by_backend(document: MappingDocument, place: Place) -> Keys:
    return {name: keys_at(document.spec, place, name) for name in document.spec.backends}


def routes_at(estate: Estate, document: MappingDocument, place: Place) -> dict[str, Route]:
    tenant = document.metadata.tenant
    return {name: estate.route_at(name, place, tenant) for name in document.spec.backends}


def render(estate: Estate, document: MappingDocument, place: Place) -> Rendered:
    named, allowed = [], {}
    for _, entry in document.spec.generated():
        assert entry.generate is not None  # noqa: S101
        # One that is not granted gets a name, under which nothing is ever written.
        generator = generator_object("", entry.generate.generator.kind, {})
        with suppress(Violation):
            generator = generator_for(estate, document, entry, place)
            allowed[generator["name"]] = generator
        named.append(generator)
    routes = routes_at(estate, document, place)
    route = routes.get(document.spec.backend or "")
    spec = render_spec(document, route, place, routes=routes, generators=named)
    return Rendered(spec, list(allowed.values()))


def is_granted(estate: Estate, document: MappingDocument, place: Place, keys: Keys) -> bool:
    may_read = may_hold(estate, document.metadata.tenant, place, keys, (), document.object_names)
    return may_read and not any(_generator_problems(estate, document, place))


def may_hold(
    estate: Estate,
    tenant: str,
    place: Place,
    keys: Keys,
    generators: Iterable[Json],
    names: Collection[str],
) -> bool:
    """Judge what has been rendered, perhaps from an earlier revision."""
    try:
        estate.tenancy.check_names(tenant, place, names)
    except Violation:
        return False
    granted = estate.tenants[tenant].generators
    return all(BY_KIND[generator["kind"]].name in granted for generator in generators) and all(
        estate.reach_of(tenant, name, place).permits(some)
        for name, some in (keys or {"": []}).items()
    )


def revoked_keys(estate: Estate, environment: str, keys: Keys) -> list[str]:
    return [key for name, some in keys.items() for key in estate.revoked(name, environment, some)]


def problems_at(
    estate: Estate, document: MappingDocument, destination: int, place: Place, *, keys: bool = True
) -> Iterator[Problem]:
    """Yield what the grants have against one of the places that a destination selects."""
    for name in document.spec.backends or [""]:
        reach = estate.reach_of(document.metadata.tenant, name, place)
        yield from grant_problems(document, destination, place, reach, keys=keys)
    try:
        estate.tenancy.check_names(document.metadata.tenant, place, sorted(document.object_names))
    except Violation as violation:
        if reach.has_namespace:  # Or it would tell a stranger who is there.
            yield violation.at(document.ref, "spec.target.name")
    yield from _generator_problems(estate, document, place)


def _generator_problems(
    estate: Estate, document: MappingDocument, place: Place
) -> Iterator[Problem]:
    for field, entry in document.spec.generated():
        try:
            generator_for(estate, document, entry, place)
        except Violation as violation:
            yield violation.at(document.ref, field)
