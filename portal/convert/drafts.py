"""One object on its way to being a mapping, with what went wrong and what is worth knowing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.fields import API_VERSION
from portal.documents.mapping import MappingDocument, RemoteRef
from portal.documents.parsing import parse_document
from portal.documents.problems import (
    MAX_PROBLEMS,
    InvalidDocuments,
    Problem,
    Violation,
    did_you_mean,
)
from portal.documents.screening import quotable
from portal.policy.mistakes import mistakes_through
from portal.policy.pasted import pasted_credentials
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

_MAX_UNKNOWN_FIELDS = 10
_LOCATING_SETTINGS = (
    *("controllerId", "region", "projectId", "keyVaultName"),
    *("profile", "address", "host", "namespace"),
)


@dataclass
class Draft:
    label: str
    name: Any = None
    namespaces: list[Any] = field(default_factory=list)
    spec: Json = field(default_factory=dict)  # In the spelling of ESO's v1.
    tool: str = "eso"
    store: str = ""  # Names where the object reads from.
    provider: ProviderName | None = None
    mount: str | None = None
    problems: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    # The input's name for a field of the mapping, where the two differ.
    origins: dict[str, str] = field(default_factory=dict)
    reads_backend: bool = True  # One that has only generators does not.
    other_providers: dict[str, ProviderName | None] = field(default_factory=dict)  # By backend.
    # Destinations that follow namespaces, beside those that `namespaces` names.
    selectors: list[Json] = field(default_factory=list)

    def refuse(self, path: str, code: str, message: str) -> None:
        problem = Problem(self.label, self._origin(path), code, message)
        if len(self.problems) < MAX_PROBLEMS and problem not in self.problems:
            self.problems.append(problem)

    def refuse_unknown(self, given: Json, path: str, known: tuple[str, ...]) -> None:
        for name in islice((name for name in given if name not in known), _MAX_UNKNOWN_FIELDS):
            message = f"A mapping has no counterpart to this field.{did_you_mean(name, known)}"
            self.refuse(path + shown(name), "unsupported-field", message)

    def name_store(self, kind: str, settings: Json) -> None:
        """Name a store that the input only describes, by what decides which secrets it has."""
        parts = [kind]
        for name, value in settings.items():
            if name in ("roleArn", "role_arn"):
                parts.append(f"account={shown(''.join(str(value).split(':')[4:5]))}")
            elif name in _LOCATING_SETTINGS:
                parts.append(f"{name}={shown(value)}")
        self.store = ",".join(parts)

    def note(self, path: str, code: str, message: str) -> None:
        self.notes.append(Problem(self.label, self._origin(path), code, message))

    def _origin(self, path: str) -> str:
        for end in range(len(path), 0, -1):
            if path[end : end + 1] in ("", ".", "[") and path[:end] in self.origins:
                return self.origins[path[:end]] + path[end:]
        return path or self.origins.get("", "")

    def references(self) -> Iterator[tuple[str, Json]]:
        """Yield each reference that has a key, with the path of its field."""
        for section, name in (("data", "remoteRef"), ("dataFrom", "extract")):
            for index, entry in enumerate(items(self.spec.get(section))):
                reference = fields(fields(entry).get(name))
                if isinstance(reference.get("key"), str):
                    yield f"spec.{section}[{index}].{name}", reference

    def finds(self) -> Iterator[str]:
        for index, entry in enumerate(items(self.spec.get("dataFrom"))):
            if "find" in fields(entry):
                yield f"spec.dataFrom[{index}].find"

    def place_in(self, file: str) -> None:
        self.label = f"{file}: {self.label}"
        self.problems = [replace(problem, document=self.label) for problem in self.problems]
        self.notes = [replace(note, document=self.label) for note in self.notes]

    def document(self, target: Target) -> MappingDocument:
        """Return the mapping, or raise InvalidDocuments with every reason against it."""
        namespaces = self.namespaces or ([] if self.selectors else [target.namespace])
        if namespaces == [None] and not self.problems:
            where = "with --namespace" if target.has_flags else "in the field Namespace"
            message = f"This names no namespace. Give one {where}."
            self.refuse("metadata.namespace", "no-namespace", message)
        if any("*" in str(namespace) for namespace in namespaces):
            message = "This is no namespace's name. Write the pattern into the mapping instead."
            self.refuse("metadata.namespace", "invalid-value", message)
        if not self.problems:
            try:
                document = parse_document(self._content(target, namespaces))
            except InvalidDocuments as error:
                for problem in error.problems:
                    self.refuse(problem.field, problem.code, problem.message)
            else:
                assert isinstance(document, MappingDocument)  # noqa: S101
                for finding in pasted_credentials(None, document):
                    self.refuse(*finding)
                providers = self.other_providers | {
                    target.backend: target.provider or self.provider
                }
                for backend, provider in providers.items():
                    self._check_keys(document.spec.remote_refs(backend), provider)
                for mistake in mistakes_through(document, providers):
                    message = f"The portal will refuse this. {mistake.message}"
                    self.note(mistake.field, mistake.code, message)
                if not self.problems:
                    return document
        raise InvalidDocuments(self.problems)

    def _content(self, target: Target, namespaces: list[Any]) -> Json:
        self.origins.setdefault("spec.destinations[0].namespace", "metadata.namespace")
        clusters = {"environment": target.environment, "cluster": target.cluster}
        named = ({"namespace": namespace} for namespace in namespaces)
        destinations = [clusters | which for which in (*named, *self.selectors)]
        backend = target.backend if self.reads_backend else None
        return {
            "apiVersion": API_VERSION,
            "kind": "Mapping",
            "metadata": {"name": self.name, "tenant": target.tenant},
            "spec": self.spec | {"backend": backend, "destinations": destinations},
        }

    def _check_keys(
        self, references: Iterable[tuple[str, RemoteRef]], provider: ProviderName | None
    ) -> None:
        for path, reference in references:
            part = "key"
            try:
                PROVIDERS[provider or "other"].check_key(reference.key)
                if provider and reference.version:
                    part = "version"
                    PROVIDERS[provider].check_version(reference.version)
            except Violation as violation:
                self.refuse(f"{path}.{part}", violation.code, violation.message)


def fields(value: Any) -> Json:
    """Look into what should be a mapping. The schema reports it later if it is not."""
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def shown(name: Any) -> str:
    """Return a name or an address for a message, unless it could be something secret."""
    is_safe = isinstance(name, str) and quotable(name.replace(":", "."))
    return str(name) if is_safe else "(not shown)"


def label_of(manifest: Json) -> str:
    metadata = fields(manifest.get("metadata"))
    namespace = f"{shown(metadata['namespace'])}/" if metadata.get("namespace") else ""
    return f"{shown(manifest.get('kind'))} {namespace}{shown(metadata.get('name'))}"
