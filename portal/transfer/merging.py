"""Fits converted mappings in with a tenant's stored ones, so that an import ends no delivery."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from django.db.models.fields.json import KT

from portal.documents.mapping import MAX_DESTINATIONS, Destination, MappingDocument
from portal.documents.places import Place
from portal.documents.problems import Problem
from portal.documents.specs import essence
from portal.mappings.models import Mapping
from portal.policy.delivering import render
from portal.policy.estate import Estate
from portal.policy.mappings import places_to_check
from portal.records import batches
from portal.transfer.variables import with_variable

_NOT_IN_MANIFESTS = ("destinations", "description", "restart_on_rotation")
_LONGEST_STEM = 100


class Merger:
    """An object joins a stored mapping of its name where that delivers it, or else gets its own."""

    def __init__(self, estate: Estate, tenant: str, converted: list[MappingDocument]) -> None:
        self.documents: dict[str, MappingDocument] = {}
        self.notes: list[Problem] = []
        # By an object's name and namespace: the mapping that has that place and cannot yield it.
        self.conflicts: dict[tuple[str, str], str] = {}
        self._estate = estate
        mappings = Mapping.objects.live().filter(tenant__name=tenant)
        object_names = dict(mappings.values_list("name", KT("document__spec__externalSecretName")))
        wanted = {document.external_secret_name for document in converted}
        self._stored_names = set(object_names)
        self._taken = self._stored_names | {document.metadata.name for document in converted}
        self._namesakes: dict[str, dict[str, MappingDocument]] = defaultdict(dict)
        for names in batches(
            sorted(n for n, own in object_names.items() if str(own or n) in wanted)
        ):
            for mapping in mappings.filter(name__in=names).order_by("name"):
                self._namesakes[mapping.parsed.external_secret_name][mapping.name] = mapping.parsed
        for document in converted:
            self._add(document)

    def _add(self, document: MappingDocument) -> None:
        destinations = document.spec.destinations
        if homeless := [d for d in destinations if not self._settle(document, d)]:
            new = _with_spec(document, destinations=homeless)
            if document.metadata.name in self._stored_names:
                new = self._renamed(new)
            self.documents[new.metadata.name] = new

    def _settle(self, document: MappingDocument, destination: Destination) -> bool:
        """Tell whether a stored mapping has the destination now, or stands in its way."""
        namesakes = self._namesakes[document.external_secret_name].values()
        places = self._places(document, [destination])
        holders = [m for m in namesakes if places & self._places(m)]
        for holder in holders:
            if self._delivers(holder, document, places):
                self._extend(
                    holder, destination, "This exists already, and keeps its destinations."
                )
            elif self._places(holder) <= self._places(document):
                self._replace(holder, document, destination)
            else:
                place = (document.external_secret_name, destination.selector)
                self.conflicts[place] = holder.metadata.name
        return bool(holders) or any(self._join(m, document, destination) for m in namesakes)

    def _join(
        self, stored: MappingDocument, document: MappingDocument, destination: Destination
    ) -> bool:
        places = self._places(document, [destination])
        if len(stored.spec.destinations) >= MAX_DESTINATIONS:
            return False
        if self._delivers(stored, document, places):
            self._extend(stored, destination, "This exists already, and keeps its destinations.")
            return True
        spec = with_variable(stored.spec, document.spec, destination.environment)
        if spec and self._delivers(
            general := stored.model_copy(update={"spec": spec}), document, places
        ):
            message = (
                "This exists already, with keys that differ only in the environment's name. "
                "They now use ${environment}, so it delivers what it did and the import too."
            )
            self._extend(general, destination, message)
            return True
        return False

    def _places(self, document: MappingDocument, some: Sequence[Destination] = ()) -> set[Place]:
        """A selector counts as a place itself, for the namespaces that are still to come."""
        places: set[Place] = set()
        for destination in some or document.spec.destinations:
            sites = places_to_check(self._estate, destination)
            places.update(replace(site, namespace=destination.selector) for site in sites)
            places.update(self._estate.matches(document, destination))
        return places

    def _delivers(
        self, stored: MappingDocument, document: MappingDocument, places: set[Place]
    ) -> bool:
        if set(stored.spec.backends) != set(document.spec.backends):
            return False
        document = _with_spec(document, restart_on_rotation=stored.spec.restart_on_rotation)
        for place in places:
            had, wanted = (essence(render(self._estate, d, place).spec) for d in (stored, document))
            if had != wanted:
                return False
        return True

    def _extend(self, stored: MappingDocument, destination: Destination, message: str) -> None:
        self._store(stored, destination, "extends-mapping", message)

    def _replace(
        self, stored: MappingDocument, document: MappingDocument, destination: Destination
    ) -> None:
        kept = {n: getattr(stored.spec, n) for n in (*_NOT_IN_MANIFESTS, "external_secret_name")}
        updated = stored.model_copy(update={"spec": document.spec.model_copy(update=kept)})
        message = "This delivers to the same place already, and takes the import's content."
        self._store(updated, destination, "replaces-mapping", message)

    def _store(self, mapping: MappingDocument, added: Destination, code: str, message: str) -> None:
        name, destinations = mapping.metadata.name, mapping.spec.destinations
        if not self._places(mapping, [added]) <= self._places(mapping):
            mapping = _with_spec(mapping, destinations=[*destinations, added])
        if name not in self.documents:
            self.notes.append(Problem(str(mapping.ref), "", code, message))
        self.documents[name] = self._namesakes[mapping.external_secret_name][name] = mapping

    def _renamed(self, document: MappingDocument) -> MappingDocument:
        name = next(name for name in _names_for(document) if name not in self._taken)
        self._taken.add(name)
        renamed = _with_spec(document, external_secret_name=document.external_secret_name)
        metadata = document.metadata.model_copy(update={"name": name})
        renamed = renamed.model_copy(update={"metadata": metadata})
        message = (
            f"The mapping {document.metadata.name} has other content, and stays as it is. "
            "This one has a name of its own, and writes an ExternalSecret of the imported name."
        )
        self.notes.append(Problem(str(renamed.ref), "", "renamed", message))
        return renamed


def _with_spec(document: MappingDocument, **fields: object) -> MappingDocument:
    return document.model_copy(update={"spec": document.spec.model_copy(update=fields)})


def _names_for(document: MappingDocument) -> Iterator[str]:
    stem, first = document.metadata.name[:_LONGEST_STEM].rstrip("-."), document.spec.destinations[0]
    return (
        f"{stem}-{suffix}"
        for suffix in chain(
            [first.environment, *[first.namespace] * (not first.is_dynamic)], count(2)
        )
    )
