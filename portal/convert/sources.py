"""The stores that an ExternalSecret reads, each as a backend with its keys spelt for that."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from portal.convert.drafts import Draft, fields, items, shown
from portal.convert.stores import StoreFacts, StoreKey, find_store
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.fields import DNS_LABEL
from portal.providers import PROVIDERS

_SECTIONS = ("data", "dataFrom")
_Store: TypeAlias = tuple[str, str]  # A kind and a name.


def read_stores(draft: Draft, target: Target, stores: Mapping[StoreKey, StoreFacts]) -> None:
    """Take the references to stores out of the spec. One store becomes the mapping's backend."""
    default = _store_in(fields(draft.spec.pop("secretStoreRef", None)))
    used: dict[_Store, dict[str, Json]] = {}
    for path, entry in _entries(draft.spec):
        source = fields(entry.pop("sourceRef", None))
        if "generate" not in entry and not source.keys() - {"storeRef"}:
            store = _store_in(fields(source["storeRef"])) if source.get("storeRef") else default
            used.setdefault(store, {})[path] = entry
    if any(not name for _, name in used):
        draft.refuse("spec.secretStoreRef.name", "required", "This names no store. Is it a patch?")
        return
    draft.reads_backend = bool(used)
    wanted = target.store or target.usual_store or target.backend
    ranked = sorted(used, key=lambda s: (wanted not in (s[1], "/".join(s)), s != default))
    namespace = str(draft.namespaces[0] if draft.namespaces else target.namespace)
    for store in ranked:
        entries, is_first = used[store], store == ranked[0]
        field = "spec.secretStoreRef" if store == default else f"{next(iter(entries))}.sourceRef"
        if (own := target if is_first else _other_backend(draft, field, store, target)) is None:
            continue
        part = _part(draft, entries, field)
        _read_store(part, own, store, find_store(stores, *store, namespace))
        draft.problems += part.problems
        draft.notes += part.notes
        if is_first:
            draft.store, draft.provider, draft.mount = part.store, part.provider, part.mount
        elif own.backend != target.backend:
            draft.other_providers[own.backend] = own.provider or part.provider
            for entry in entries.values():
                entry["backend"] = own.backend


def _store_in(reference: Json) -> _Store:
    return str(reference.get("kind", "SecretStore")), str(reference.get("name", ""))


def _entries(spec: Json) -> Iterator[tuple[str, Json]]:
    for section in _SECTIONS:
        for index, entry in enumerate(items(spec.get(section))):
            yield f"spec.{section}[{index}]", fields(entry)


def _part(draft: Draft, entries: Mapping[str, Json], field: str) -> Draft:
    """Return a draft that shares these entries, in their places, and has no others."""
    spec = {
        section: [
            entries.get(f"spec.{section}[{index}]", {})
            for index in range(len(items(draft.spec.get(section))))
        ]
        for section in _SECTIONS
    }
    origins = draft.origins | ({"spec.secretStoreRef": field} if "[" in field else {})
    return Draft(draft.label, spec=spec, origins=origins)


def _other_backend(draft: Draft, field: str, store: _Store, target: Target) -> Target | None:
    kind, name = store
    if known := target.other_backends.get(f"{kind}/{name}") or target.other_backends.get(name):
        return known
    reads = f"This also reads {shown(kind)}/{shown(name)}"
    if target.has_flags and re.fullmatch(DNS_LABEL, name) and name != target.backend:
        advice = f"If that is wrong, give --other-store {name}=BACKEND."
        draft.note(
            field, "store-assumed", f"{reads}, which is taken for the backend {name}. {advice}"
        )
        return Target(target.tenant, name, target.environment)
    advice = (
        f"Name its backend with --other-store {shown(kind)}/{shown(name)}=BACKEND."
        if target.has_flags
        else "None of the tenant's backends has that store or name. Ask a platform admin for one."
    )
    draft.refuse(field, "several-stores", f"{reads}. {advice}")
    return None


def _read_store(draft: Draft, target: Target, store: _Store, facts: StoreFacts | None) -> None:
    draft.store = "/".join(map(shown, store))
    if facts is None:
        shorten_eso_keys(draft, target)
        return
    draft.provider, draft.mount = facts.provider, facts.mount
    draft.store += f"@{shown(facts.home)}" if facts.home else ""
    is_own = store == (target.usual_kind, target.usual_store)
    if is_own and target.provider == "other":
        return  # The mapping's keys go to this very store as they are.
    if facts.mount and target.mount not in (None, facts.mount):
        message = f"This store reads the mount {facts.mount}, and the backend {target.mount}."
        draft.refuse("spec.secretStoreRef", "other-mount", message)
    if facts.refusal:
        draft.refuse("spec.secretStoreRef", "store-not-supported", facts.refusal)
        return
    rules = PROVIDERS[facts.provider].imports
    if not is_own and target.provider == facts.provider:
        for name in rules.differences(facts.settings, target.address or {}):
            message = f"This store has another {name} than the backend {target.backend}"
            draft.refuse(
                "spec.secretStoreRef", "other-store", f"{message}, so its keys would differ."
            )
    rules.resolve_eso_keys(draft, facts, target, is_own=is_own)


def shorten_eso_keys(draft: Draft, target: Target, *, key_has_mount: bool = False) -> None:
    """`key_has_mount` is for a store that has no path, so that each key picks its own."""
    if provider := draft.provider or target.provider:
        PROVIDERS[provider].imports.shorten_eso_keys(draft, target, key_has_mount=key_has_mount)
        return
    for path, reference in draft.references():
        if reference["key"].split("/")[1:2] == ["data"]:
            message = "This key is kept whole. If it starts with a Vault mount, give --mount."
            draft.note(f"{path}.key", "key-kept", message)
