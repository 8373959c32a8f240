"""Names for mappings whose objects have one name and differ."""

from collections.abc import Callable, Collection, Iterator
from itertools import count

from portal.documents.places import Place
from portal.inventory.drafting.teams import as_name
from portal.policy.estate import Estate

_LONGEST_STEM = 100
_MOST_VALUES = 2


def names_for(
    name: str, own: Collection[Place], others: Collection[Place], estate: Estate
) -> Iterator[str]:
    """A suffix says where this one's objects are, and the other objects of the name are not."""
    stem = name[:_LONGEST_STEM].rstrip("-.")
    yield name
    for aspect in _aspects(own, estate):
        values = {aspect(place) for place in own}
        is_apart = others and values.isdisjoint(map(aspect, others))
        if is_apart and all(values) and len(values) <= _MOST_VALUES:
            yield "-".join([stem, *sorted(values)])[:253].rstrip("-")
    # No place tells it apart, or another object has the name as a mapping's.
    if len(environments := {place.environment for place in own}) == 1 and not others:
        yield f"{stem}-{environments.pop()}"
    yield from (f"{stem}-{number}" for number in count(2))


def _aspects(own: Collection[Place], estate: Estate) -> Iterator[Callable[[Place], str]]:
    def labels(place: Place) -> dict[str, str]:
        cluster = estate.clusters.get(place.cluster)
        return cluster.metadata.labels if cluster else {}

    yield lambda place: place.environment
    yield lambda place: place.namespace
    yield lambda place: f"{place.environment}-{place.namespace}"
    if len({place.cluster for place in own}) > 1:
        for name in sorted(labels(next(iter(own)))):
            yield lambda place, name=name: as_name(labels(place).get(name, ""))  # type: ignore[misc]
    yield lambda place: place.cluster
    yield lambda place: f"{place.cluster}-{place.namespace}"
