"""The vals references of Helm values or a fleet.yaml, as the keys of one Secret.

Only values that hold a reference are looked at. No other value is kept, or repeated in a message.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from portal.convert.drafts import Draft, fields
from portal.convert.placeholders import strings
from portal.convert.target import Target
from portal.convert.vals_refs import REFERENCE, parse_reference
from portal.documents.canonical import Json
from portal.documents.problems import Problem, Violation
from portal.documents.screening import screened
from portal.providers import PROVIDERS

_GENERIC_NAMES = ("values", "fleet", "secrets", "stdin", "body", "pasted", "")


@dataclass(frozen=True, slots=True)
class Replacement:
    """Tells which key of which Secret takes the place of a value."""

    file: str
    value: str
    secret: str
    key: str

    def __str__(self) -> str:
        return f"{self.file}, {self.value}: Use the key {self.key} of the Secret {self.secret}."


@dataclass(frozen=True, slots=True)
class Value:
    """One reference. Its draft has one entry, and joins the others that read the same store."""

    path: str
    draft: Draft


def values_in(document: Any, file: str, target: Target) -> Iterator[Value]:
    name, namespace = _release(fields(document), file)
    for path, text in strings(document, ""):
        if REFERENCE.search(text):
            draft = Draft(
                file, name, [namespace] if namespace else [], tool="vals", origins={"": path}
            )
            try:
                _read(draft, path, text, target)
            except Violation as violation:
                draft.refuse(path, violation.code, violation.message)
            yield Value(path, draft)


def _release(document: Json, file: str) -> tuple[str, Any]:
    """Name the Secret after the release, or else the file or its folder."""
    place = PurePosixPath(file.replace("\\", "/"))
    is_fleet = place.stem == "fleet" or "values" in fields(document.get("helm"))
    bundle = document if is_fleet else {}  # In a chart's values, these names are values too.
    helm = fields(bundle.get("helm"))
    names = [helm.get("releaseName"), place.stem.removesuffix("-values"), place.parent.name]
    words = (re.sub(r"[^a-z0-9]+", "-", str(name or "").lower())[:50].strip("-") for name in names)
    name = next((word for word in words if word not in _GENERIC_NAMES), "values")
    namespace = bundle.get("namespace") or bundle.get("defaultNamespace")
    return f"{name.removesuffix('-secrets')}-secrets", namespace


def _read(draft: Draft, path: str, text: str, target: Target) -> None:
    reference = parse_reference(text)
    if path.startswith("targetCustomizations["):
        message = "This applies to some clusters only. Write a mapping with their labels for it."
        raise Violation("target-customization", message)
    remote_ref = reference.remote_ref
    draft.provider = reference.provider
    draft.name_store(reference.scheme, reference.settings)
    rules = PROVIDERS[reference.provider].imports
    remote_ref["key"] = rules.vals_key(draft, path, remote_ref["key"], target)
    for part in remote_ref.values():
        screened(part)
    PROVIDERS[reference.provider].check_key(remote_ref["key"])
    if "version" in remote_ref:
        PROVIDERS[reference.provider].check_version(remote_ref["version"])
    for name in reference.ignored:
        draft.note(path, "not-carried", f"Left out {name}: it had no effect in this reference.")
    if reference.settings:
        message = f"Check that the backend's store has the same {', '.join(reference.settings)}."
        draft.notes.append(Problem(draft.label, "", "store-setting", message))
    if "property" in remote_ref and rules.vals_field_note:
        draft.notes.append(Problem(draft.label, "", "json-only", rules.vals_field_note))
    draft.spec = remote_ref


def joined(values: list[Value]) -> tuple[Draft, list[tuple[str, str]]]:
    """Return the draft of one file's Secret, and each value's path with its key there."""
    first = values[0].draft
    draft = Draft(first.label, first.name, first.namespaces, {"data": []})
    draft.provider = first.provider
    used: Counter[str] = Counter()
    replaced = []
    for index, value in enumerate(values):
        key = re.sub(r"[^-.\w]+", "_", value.path.removeprefix("helm.values."), flags=re.ASCII)
        key = key.replace("_.", ".").strip("_.")[-240:] or "value"
        used[key] += 1
        key += f"-{used[key]}" if used[key] > 1 else ""
        draft.spec["data"].append({"secretKey": key, "remoteRef": value.draft.spec})
        draft.origins[f"spec.data[{index}]"] = value.path
        draft.notes += value.draft.notes
        replaced.append((value.path, key))
    return draft, replaced


def name_apart(drafts: Iterable[Draft]) -> None:
    """The names are made up here, so two files must not get the same one."""
    used: Counter[str] = Counter()
    for draft in drafts:
        used[name := draft.name] += 1
        draft.name += f"-{used[name]}" if used[name] > 1 else ""


def share_settings(drafts: list[Draft]) -> None:
    """A reference without parameters took them from the environment: most likely the same ones."""
    described: dict[str, set[str]] = defaultdict(set)
    for draft in drafts:
        if "," in draft.store:
            described[draft.store.partition(",")[0]].add(draft.store)
    for draft in drafts:
        if len(stores := described[draft.store]) == 1:
            (draft.store,) = stores
