"""Converts whatever some files hold. One bad object does not stop the rest."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeAlias

from portal.convert import kes, vals
from portal.convert.drafts import Draft, fields, label_of, shown
from portal.convert.eso import draft_eso
from portal.convert.merging import Candidate, merged
from portal.convert.neighbours import neighbour_key
from portal.convert.one_store import keep_one_store
from portal.convert.reading import documents_in
from portal.convert.stores import STORE_KINDS, StoreFacts, StoreKey, read_store, told_apart
from portal.convert.target import Target
from portal.documents.api_groups import ESO_GROUP, KES_GROUP
from portal.documents.canonical import Json
from portal.documents.diffs import to_yaml_stream
from portal.documents.fields import API_VERSION
from portal.documents.loading import Expansion
from portal.documents.loading.unrendered import UNEXPANDED, UNRENDERED
from portal.documents.mapping import MappingDocument
from portal.documents.problems import InvalidDocuments, Problem
from portal.documents.screening import credential_in_new

Files: TypeAlias = Iterable[tuple[str, bytes | str]]  # Names and contents.
Policy: TypeAlias = Callable[[MappingDocument], Iterable[Problem]]

MAX_REFERENCES = 10_000
_CONVERTED_KINDS = ("ExternalSecret", "ClusterExternalSecret")
_PUSHING_KINDS = ("PushSecret", "ClusterPushSecret")
CUT_OVER = (
    "KES owns these Secrets, and an ordinary delete would remove them. Delete each KES object "
    "with kubectl delete externalsecrets.kubernetes-client.io NAME -n NAMESPACE --cascade=orphan, "
    "which keeps its Secret, and then apply its mapping. Until then the delivery fails as "
    "target-owned. KES polled every 10 seconds by default, and a mapping refreshes every hour "
    "unless it sets refreshInterval."
)


@dataclass
class Conversion:
    documents: list[MappingDocument] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    replacements: list[vals.Replacement] = field(default_factory=list)
    # These count objects and vals references. What could not be read counts as one.
    converted: int = 0
    refused: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # By kind.
    adoptable: list[int] = field(default_factory=list)  # Live objects, if an inventory was asked.

    @property
    def yaml(self) -> str:
        return to_yaml_stream(document.normalised() for document in self.documents)

    @property
    def summary(self) -> str:
        mappings = f"{len(self.documents):,} mapping{'' if len(self.documents) == 1 else 's'}"
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.skipped.most_common())
        whole = self.converted + self.refused
        done = f"Converted {self.converted:,} of {whole:,}, into {mappings}."
        return f"{done} Skipped: {kinds}." if kinds else done


def convert(files: Files, target: Target, policy: Policy = lambda _: ()) -> Conversion:
    """Only a bad target raises. `policy` adds reasons against a mapping, such as grants."""
    target.check()
    batch = _Batch(target, policy)
    for name, content in files:
        batch.read(name, content)
    return batch.finish()


def is_own_document(document: Any) -> bool:
    version, kind = str(fields(document).get("apiVersion")), fields(document).get("kind")
    return version.partition("/")[0] == API_VERSION.partition("/")[0] and kind != "Secret"


def holds_only_references(text: str) -> bool:
    """Tell whether a page may show this input again. Any other kind of document may hold values."""
    kinds = (fields(d).get("kind") for d in documents_in("", text, Expansion()))
    return all(kind in (*_CONVERTED_KINDS, "Mapping") for kind in kinds) and not credential_in_new(
        text
    )


class _Batch:
    def __init__(self, target: Target, policy: Policy) -> None:
        self._target, self._policy = target, policy
        self._result = Conversion()
        self._stores: dict[StoreKey, StoreFacts] = {}
        self._neighbours: dict[StoreKey, Json] = {}
        self._manifests: list[tuple[str, Json]] = []
        self._values: list[list[vals.Value]] = []  # By document.
        self._references = 0
        self._expansion = Expansion()

    def read(self, file: str, content: bytes | str) -> None:
        documents = documents_in(file, content, self._expansion)
        for position, document in enumerate(documents, start=1):
            if isinstance(document, Problem):
                self._refuse([document])
            else:
                self._sort(file, position, document)

    def _refuse(self, problems: list[Problem], count: int = 1) -> None:
        self._result.problems += problems
        self._result.refused += count

    def _sort(self, file: str, position: int, document: Any) -> None:
        kind, version = fields(document).get("kind"), str(fields(document).get("apiVersion"))
        if kind in _CONVERTED_KINDS:
            name = fields(document.get("metadata")).get("name")
            place = file if shown(name) == name else f"{file}, document {position}"
            self._manifests.append((place, document))
            return
        if named := neighbour_key(document):
            is_alone = self._neighbours.setdefault(named, document) == document
            self._neighbours[named] = document if is_alone else {}
        if kind in STORE_KINDS and version.startswith(f"{ESO_GROUP}/"):
            key, facts = read_store(document)
            known = self._stores.setdefault(key, facts)
            if known != facts or known.settings.get("prefix") != facts.settings.get("prefix"):
                refusal = "The input defines this store twice, and differently. Convert them apart."
                self._stores[key] = replace(facts, refusal=refusal)
        elif version.startswith((f"{ESO_GROUP}/", f"{KES_GROUP}/")) and kind not in _PUSHING_KINDS:
            message = "Expected ExternalSecret, ClusterExternalSecret or a kind of store."
            self._refuse(
                [Problem(f"{file}: {label_of(document)}", "kind", "unknown-kind", message)]
            )
            return
        elif is_own_document(document):
            message = "The portal's own documents need no conversion. Apply them as they are."
            self._result.notes.append(Problem("", "", "own-document", message))
        elif kind != "Secret" and self._read_values(file, document):
            return
        # Without an apiVersion, `kind` is one of a chart's values.
        is_object = kind == "Secret" or (kind and "apiVersion" in document)
        self._result.skipped[shown(kind) if is_object else "other"] += 1

    def _read_values(self, file: str, document: Any) -> bool:
        room = MAX_REFERENCES - self._references
        values = list(islice(vals.values_in(document, file, self._target), room + 1))
        self._references += min(len(values), room)
        if len(values) > room:
            message = f"One run takes at most {MAX_REFERENCES:,} references. Split the input."
            self._refuse([Problem(file, "", "too-many-references", message)])
        elif values:
            self._values.append(values)
        return bool(values)

    def _draft(self, file: str, manifest: Json) -> Draft:
        version = str(manifest.get("apiVersion"))
        if version.startswith(f"{ESO_GROUP}/"):
            draft = draft_eso(manifest, self._target, self._stores, self._neighbours)
        elif version == f"{KES_GROUP}/v1":
            draft = kes.draft_kes(manifest, self._target)
            self._result.notes.append(Problem("", "", "kes-cut-over", CUT_OVER))
        else:
            draft = Draft(label_of(manifest))
            if "{{" in version:
                draft.refuse("apiVersion", "unrendered-template", UNRENDERED)
            elif "${" in version:
                draft.refuse("apiVersion", "unexpanded-placeholder", UNEXPANDED)
            else:
                message = f"Expected {ESO_GROUP}/v1, an older version of it, or {KES_GROUP}/v1."
                draft.refuse("apiVersion", "unknown-version", message)
        draft.place_in(file)
        return draft

    def finish(self) -> Conversion:
        result, self._stores = self._result, told_apart(self._stores)
        drafts = [self._draft(file, manifest) for file, manifest in self._manifests]
        references = [value.draft for values in self._values for value in values]
        vals.share_settings(references)
        result.notes += keep_one_store([*drafts, *references], self._target)
        for draft in references:
            if draft.problems:
                self._refuse(draft.problems)
        usable = ([v for v in values if not v.draft.problems] for values in self._values)
        secrets = [vals.joined(values) for values in usable if values]
        vals.name_apart(draft for draft, _ in secrets)
        work: list[tuple[Draft, list[tuple[str, str]]]] = [*((d, []) for d in drafts), *secrets]
        result.documents = merged([c for draft, _ in work if (c := self._candidate(draft))])
        for draft, replaced in work:
            if draft.problems:
                self._refuse(draft.problems, len(replaced) or 1)
                continue
            result.converted += len(replaced) or 1
            result.notes += draft.notes
            result.replacements += (
                vals.Replacement(draft.label, path, draft.name, key) for path, key in replaced
            )
        result.notes = list(dict.fromkeys(result.notes))
        if not result.documents and not result.problems:
            message = "The input holds no ExternalSecret and no vals reference."
            result.problems.append(Problem("", "", "empty", message))
        return result

    def _candidate(self, draft: Draft) -> Candidate | None:
        try:
            document = draft.document(self._target)
        except InvalidDocuments:
            return None  # The draft has the reasons.
        for problem in self._policy(document):
            draft.refuse(problem.field, problem.code, problem.message)
        return None if draft.problems else Candidate(draft, document)
