"""Gathers candidates into mappings: objects of one name and meaning share one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portal.changes.edits import Proposal
from portal.documents.fields import Ref
from portal.documents.mapping import MAX_DESTINATIONS, Destination, MappingDocument
from portal.documents.places import Place
from portal.documents.problems import Problem
from portal.documents.specs import spec_digest
from portal.inventory.candidates import Candidate
from portal.inventory.naming import names_for
from portal.mappings.handover import Handover
from portal.mappings.models import Delivery
from portal.mappings.pins import Pin
from portal.policy.delivering import render
from portal.policy.estate import Estate
from portal.policy.grants import variables_in
from portal.tenants.models import Tenant


class Merger:
    """Each destination that it adds names its cluster, so nothing spreads to another.

    With `whole_environments`, what every cluster of an environment has gets one that names none.
    """

    def __init__(
        self,
        tenant: Tenant,
        estate: Estate,
        candidates: Sequence[Candidate],
        *,
        whole_environments: bool = False,
    ) -> None:
        self.pins: dict[str, Pin] = {}  # By UID, as are the refusals.
        self.refusals: dict[str, list[Problem]] = {}
        self._tenant, self._estate = tenant, estate
        self._taken = set(tenant.mappings.live().values_list("name", flat=True))
        wanted = Delivery.objects.wanted().filter(tenant=tenant).defer("spec")
        namesakes = wanted.filter(name__in={candidate.pin.name for candidate in candidates})
        self._holders = {
            (delivery.cluster.name, delivery.namespace, delivery.name): delivery
            for delivery in namesakes.prefetch_related("cluster", "mapping")
        }
        self._stored = {d.mapping.name: d.mapping.parsed for d in self._holders.values()}
        self._documents = dict(self._stored)
        self._by_object_name = defaultdict(list)
        for name, document in sorted(self._stored.items()):
            self._by_object_name[document.external_secret_name].append(name)
        self._whole_environments = whole_environments
        candidates = [candidate for candidate in candidates if self._make_room(candidate)]
        # The places of the objects of one name, by their content.
        self._variants: dict[str, dict[str, set[Place]]] = defaultdict(lambda: defaultdict(set))
        for candidate in candidates:
            self._alike(candidate).add(candidate.place)
        # The most widespread content keeps the objects' own name.
        for candidate in sorted(candidates, key=lambda candidate: -len(self._alike(candidate))):
            self._settle(candidate)

    def _alike(self, candidate: Candidate) -> set[Place]:
        return self._variants[candidate.pin.name][candidate.pin.digest]

    def proposal(self) -> Proposal:
        adopting = {pin.mapping for pin in self.pins.values()}
        touched = [
            document
            for name, document in sorted(self._documents.items())
            if name in adopting or document is not self._stored[name]
        ]
        return Proposal(
            [document for document in touched if document.spec.destinations],
            [document.ref for document in touched if not document.spec.destinations],
            handover=Handover(list(self.pins.values())),
        )

    def uids_in(self, label: str) -> list[str]:
        """Return the UIDs that would go into the mapping which a problem names."""
        tenant = self._tenant.name
        return [u for u, p in self.pins.items() if str(Ref("Mapping", p.mapping, tenant)) == label]

    def _fits(self, name: str, candidate: Candidate) -> bool:
        document, place = self._documents[name], candidate.place
        if set(document.spec.backends) != set(candidate.document.spec.backends):
            return False
        return spec_digest(render(self._estate, document, place).spec) == candidate.pin.digest

    def _holder(self, pin: Pin) -> Delivery | None:
        return self._holders.get((pin.cluster, pin.namespace, pin.name))

    def _make_room(self, candidate: Candidate) -> bool:
        """Take the place out of an earlier adoption that the object has outgrown."""
        holder = self._holder(candidate.pin)
        if holder is None or self._fits(name := holder.mapping.name, candidate):
            return True
        place = candidate.document.spec.destinations[0]
        destinations = self._documents[name].spec.destinations
        if holder.awaits_adoption and place in destinations:
            self._set_destinations(name, [d for d in destinations if d != place])
            return True
        message = (
            f"The mapping {name} wants this name here, with other content. "
            "Make the two the same, or drop that destination, and adopt it then."
        )
        self.refusals[candidate.pin.uid] = [Problem("", "", "name-taken", message)]
        return False

    def _settle(self, candidate: Candidate) -> None:
        name = next(self._homes(candidate), None) or self._new_home(candidate)
        destinations = self._documents[name].spec.destinations
        place, cluster = candidate.place, [candidate.place.cluster]
        if place not in self._estate.reached(self._documents[name], cluster):
            self._set_destinations(name, [*destinations, self._destination(name, candidate)])
        self.pins[candidate.pin.uid] = replace(candidate.pin, mapping=name)

    def _destination(self, name: str, candidate: Candidate) -> Destination:
        own = candidate.document.spec.destinations[0]
        whole = own.model_copy(update={"cluster": None})
        is_everywhere = self._whole_environments and all(
            place in self._alike(candidate) for place in self._estate.places(whole)
        )
        is_uniform = variables_in(self._documents[name].spec) <= {"${environment}", "${namespace}"}
        return whole if is_everywhere and is_uniform else own

    def _homes(self, candidate: Candidate) -> Iterator[str]:
        holder = self._holder(candidate.pin)
        if holder and self._fits(holder.mapping.name, candidate):
            yield holder.mapping.name
        for name in self._by_object_name[candidate.pin.name]:
            has_room = len(self._documents[name].spec.destinations) < MAX_DESTINATIONS
            if has_room and self._fits(name, candidate):
                yield name

    def _new_home(self, candidate: Candidate) -> str:
        own, stem = self._alike(candidate), candidate.pin.name
        others = {place for places in self._variants[stem].values() for place in places}
        for namesake in self._by_object_name[stem]:
            others.update(self._estate.reached(self._documents[namesake]))
        names = names_for(stem, own, others - own, self._estate)
        name = next(name for name in names if self._is_free(name, candidate))
        content = candidate.document.normalised()
        content["metadata"]["name"] = name
        if name != candidate.pin.name:
            content["spec"]["externalSecretName"] = candidate.pin.name
        self._documents[name] = MappingDocument.model_validate(content)
        self._set_destinations(name, [])
        self._taken.add(name)
        self._by_object_name[candidate.pin.name].append(name)
        return name

    def _is_free(self, name: str, candidate: Candidate) -> bool:
        """An emptied mapping is used again, unless that would count as renaming its Secret."""
        if (old := self._documents.get(name)) is None:
            return name not in self._taken
        names = (candidate.pin.name, candidate.document.secret_name)
        return not old.spec.destinations and (old.external_secret_name, old.secret_name) == names

    def _set_destinations(self, name: str, destinations: list[Destination]) -> None:
        document = self._documents[name]
        spec = document.spec.model_copy(update={"destinations": destinations})
        self._documents[name] = document.model_copy(update={"spec": spec})
