"""Why a mapping has no delivery in a place that it names."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from portal.changes.estates import stored_estate
from portal.documents.mapping import Destination, MappingDocument
from portal.documents.places import Place
from portal.fleet.models import Cluster
from portal.mappings.models import Mapping
from portal.mappings.states import Cause
from portal.policy import delivering
from portal.policy.estate import Estate
from portal.policy.mappings import places_of
from portal.policy.patterns import UNLISTED_ADVICE
from portal.texts import some_of

NO_CLUSTER, NO_NAMESPACE, UNLISTED = "no-cluster", "no-namespace", "namespaces-unknown"

_SUMMARIES: dict[str, str] = {
    NO_CLUSTER: "No cluster matches yet",
    NO_NAMESPACE: "No namespace matches yet",
    UNLISTED: "Namespaces are not known",
    Cause.KEY_REVOKED: "A key is revoked",
    Cause.GRANT_WITHDRAWN: "The grant was withdrawn",
}


@dataclass(frozen=True, slots=True)
class Gap:
    environment: str
    namespace: str
    cause: str
    detail: str

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.cause]


class GapFinder:
    """Serves any number of mappings, and loads the estate only if one of them has a gap."""

    def gaps_of(self, mapping: Mapping, delivered: Container[tuple[str, str]]) -> list[Gap]:
        """`delivered` has the cluster and namespace of each delivery that is not being removed."""
        if mapping.removed_at:
            return []
        gaps = (
            gap
            for index, destination in enumerate(mapping.parsed.spec.destinations)
            if destination.is_dynamic or not self._is_served(destination, delivered)
            for gap in self._explain(mapping.parsed, index, delivered)
        )
        return list({(gap.environment, gap.namespace, gap.cause): gap for gap in gaps}.values())

    @cached_property
    def _clusters(self) -> list[tuple[str, str, dict[str, str] | None]]:
        fields = ("environment__name", "name", "document__metadata__labels")
        return list(Cluster.objects.live().values_list(*fields))

    @cached_property
    def _estate(self) -> Estate:
        return stored_estate()

    def _is_served(self, destination: Destination, delivered: Container[tuple[str, str]]) -> bool:
        selected = [
            name
            for environment, name, labels in self._clusters
            if environment == destination.environment and destination.selects(name, labels or {})
        ]
        return bool(selected) and all((n, destination.namespace) in delivered for n in selected)

    def _explain(
        self, document: MappingDocument, index: int, delivered: Container[tuple[str, str]]
    ) -> Iterator[Gap]:
        destination = document.spec.destinations[index]
        estate, where = self._estate, (destination.environment, destination.selector)
        if document.metadata.tenant not in estate.tenants:
            return  # The mapping was removed with it while this was being read.
        clusters = {place.cluster for place in estate.places(destination)}
        matches = list(estate.matches(document, destination))
        if unlisted := destination.is_dynamic and estate.namespaces.unlisted(clusters):
            detail = f"The portal has no current list for {some_of(unlisted)}. {UNLISTED_ADVICE}"
            yield Gap(*where, UNLISTED, detail)
        for place in matches or places_of(estate, document, destination):
            if matches and (place.cluster, place.namespace) in delivered:
                continue
            if obstacle := self._obstacle(document, index, place):
                yield Gap(*where, *obstacle)
            elif not clusters:
                yield Gap(*where, NO_CLUSTER, "One that joins later receives it.")
            elif not (matches or unlisted):
                yield Gap(*where, NO_NAMESPACE, "One that matches later receives it.")

    def _obstacle(
        self, document: MappingDocument, index: int, place: Place
    ) -> tuple[Cause, str] | None:
        estate, keys = self._estate, delivering.keys_by_backend(document, place)
        if keys.keys() - estate.backends.keys():
            return None  # The mapping was removed with them while this was being read.
        if revoked := delivering.revoked_keys(estate, place.environment, keys):
            return Cause.KEY_REVOKED, f"A platform admin has revoked {some_of(revoked)}."
        if problem := next(delivering.problems_at(estate, document, index, place), None):
            return Cause.GRANT_WITHDRAWN, problem.message
        return None
