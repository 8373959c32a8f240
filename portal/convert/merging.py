"""Makes converted objects fit in one tenant, where a name and a Secret belong to one mapping."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from portal.convert.drafts import Draft
from portal.documents.canonical import canonical_json
from portal.documents.mapping import MAX_DESTINATIONS, Destination, MappingDocument


@dataclass(frozen=True, slots=True)
class Candidate:
    draft: Draft
    document: MappingDocument

    @property
    def content(self) -> str:
        """All but the places."""
        spec = self.document.spec.normalised() | {"destinations": None}
        return canonical_json([self.document.metadata.name, spec])


def merged(candidates: list[Candidate]) -> list[MappingDocument]:
    """Give equal objects one mapping. An object that takes an earlier one's place is refused."""
    places: dict[str, dict[str, Destination]] = defaultdict(dict)
    first: dict[str, Candidate] = {}
    claims: dict[tuple[str, str, str], tuple[str, Draft]] = {}
    for candidate in candidates:
        content, draft = candidate.content, candidate.draft
        wanted = list(_claims(candidate.document))
        if taken := next((c for c in wanted if claims.get(c, (content,))[0] != content), None):
            kind, namespace, name = taken
            message = (
                f"An earlier, different object has the {kind} {name} in {namespace}: "
                f"{claims[taken][1].label}. Convert them apart, each for its own environment."
            )
            draft.refuse("metadata.name", "duplicate", message)
            continue
        claims |= dict.fromkeys(wanted, (content, draft))
        first.setdefault(content, candidate)
        places[content] |= {d.selector: d for d in candidate.document.spec.destinations}
    groups = [
        (first[content], destinations[start : start + MAX_DESTINATIONS])
        for content, destinations in ((c, list(p.values())) for c, p in places.items())
        for start in range(0, len(destinations), MAX_DESTINATIONS)
    ]
    return list(_named(groups))


def _claims(document: MappingDocument) -> Iterator[tuple[str, str, str]]:
    for destination in document.spec.destinations:
        yield "name", destination.selector, document.metadata.name
        yield "Secret", destination.selector, document.secret_name


def _named(groups: list[tuple[Candidate, list[Destination]]]) -> Iterator[MappingDocument]:
    uses = Counter(candidate.document.metadata.name for candidate, _ in groups)
    taken = set(uses)
    untried: dict[str, Iterator[str]] = {}
    for candidate, destinations in groups:
        document = candidate.document
        name = document.metadata.name
        spec = document.spec.model_copy(update={"destinations": destinations})
        if uses[name] > 1:
            spec = spec.model_copy(update={"external_secret_name": name})
            stem = f"{name[:180].rstrip('.-')}-{destinations[0].namespace.replace('*', 'selected')}"
            # Long names can share a stem, so its numbers go on where they left off.
            names = untried.setdefault(stem, _numbered(stem))
            taken.add(name := next(name for name in names if name not in taken))
            message = f"Another namespace has this name too, so the mapping is named {name}."
            candidate.draft.note("metadata.name", "renamed", message)
        metadata = document.metadata.model_copy(update={"name": name})
        yield document.model_copy(update={"metadata": metadata, "spec": spec})


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))
