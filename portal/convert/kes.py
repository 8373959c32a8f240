"""ExternalSecrets of the archived kubernetes-external-secrets (KES)."""

import re
from typing import Any

from portal.convert.drafts import Draft, fields, items, label_of, shown
from portal.convert.kes_templates import read_template
from portal.convert.placeholders import check_placeholders
from portal.convert.secret_metadata import carry_metadata
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.providers import PROVIDERS
from portal.providers.importing import is_true

_PROVIDERS = {kind: p.name for p in PROVIDERS.values() for kind in p.imports.kes_types}
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "secretDescriptor", "status")
_STORE_FIELDS = (
    *("controllerId", "region", "roleArn", "vaultMountPoint", "vaultRole"),
    *("keyVaultName", "projectId"),
)
_SPEC_FIELDS = (
    *("backendType", "data", "properties", "dataFrom", "dataFromWithOptions"),
    *("template", "type", "kvVersion", "keyByName", *_STORE_FIELDS),
)
_REFERENCE_FIELDS = ("key", "versionStage", "versionId", "version", "isBinary", "secretType")


def draft_kes(manifest: Json, target: Target) -> Draft:
    metadata = fields(manifest.get("metadata"))
    draft = Draft(label_of(manifest), metadata.get("name"), tool="kes")
    draft.namespaces = [metadata["namespace"]] if metadata.get("namespace") else []
    root = "spec" if manifest.get("spec") else "secretDescriptor"
    spec = {name: value for name, value in fields(manifest.get(root)).items() if value is not None}
    draft.origins["spec"] = root
    draft.refuse_unknown(manifest, "", _TOP_FIELDS)
    if root == "spec" and manifest.get("secretDescriptor"):
        draft.note("secretDescriptor", "not-carried", "Left out: KES read spec instead.")
    draft.refuse_unknown(spec, "spec.", _SPEC_FIELDS)
    draft.spec = spec
    check_placeholders(draft, skip=("spec.template.",))
    draft.spec = {}
    _read_store(draft, spec)
    PROVIDERS[draft.provider or "other"].imports.check_kes(draft, spec, target)
    if not draft.problems:
        _Entries(draft, spec, target).read()
        read_template(draft, spec)
        carry_metadata(draft, metadata, "metadata", is_copied=False)
    return draft


def _read_store(draft: Draft, spec: Json) -> None:
    backend_type = str(spec.get("backendType"))
    draft.provider = _PROVIDERS.get(backend_type)
    if draft.provider is None:
        message = f"ESO reads only these types of backend: {', '.join(_PROVIDERS)}."
        draft.refuse("spec.backendType", "unsupported-backend", message)
    settings = {name: spec[name] for name in _STORE_FIELDS if spec.get(name)}
    draft.name_store(backend_type.replace("secretManager", "secretsManager"), settings)
    for name in settings:
        draft.note(f"spec.{name}", "store-setting", _store_advice(name, settings[name]))


def _store_advice(name: str, value: Any) -> str:
    if name == "controllerId":
        return (
            f"This picked the controller {shown(value)}. Under ESO the store does: use a backend "
            "whose store has that controller class as its spec.controller."
        )
    return f"This belongs to the backend's store. Check that it has {shown(value)} too."


class _Entries:
    def __init__(self, draft: Draft, spec: Json, target: Target) -> None:
        self._draft, self._spec, self._target = draft, spec, target
        self._rules = PROVIDERS[draft.provider or "other"].imports

    def read(self) -> None:
        draft, spec = self._draft, self._spec
        section = "data" if "data" in spec else "properties"
        if section == "data" and "properties" in spec:
            draft.refuse("spec.properties", "unsupported-field", "Move these entries to data.")
        draft.spec = {"data": [], "dataFrom": []}
        # KES lets a later entry win, and so does ESO in this order.
        for name in ("dataFrom", "dataFromWithOptions", section):
            if not isinstance(spec.get(name, []), list):
                draft.refuse(f"spec.{name}", "invalid-value", "Expected a list.")
            for index, entry in enumerate(items(spec.get(name))):
                path = f"spec.{name}[{index}]"
                if name != section:
                    self._extract(path, {"key": entry} if name == "dataFrom" else fields(entry))
                elif "path" in fields(entry) and self._rules.kes_has_paths:
                    self._find(path, entry)
                else:
                    self._single(path, fields(entry))

    def _add(self, section: str, entry: Json, origins: dict[str, str]) -> None:
        entries, root = self._draft.spec[section], self._draft.origins["spec"]
        for part, origin in origins.items():
            field = f"spec.{section}[{len(entries)}].{part}"
            self._draft.origins[field] = root + origin.removeprefix("spec")
        entries.append(entry)

    def _extract(self, path: str, entry: Json) -> None:
        self._draft.refuse_unknown(entry, f"{path}.", _REFERENCE_FIELDS)
        if refusal := self._rules.kes_extract_refusal:
            self._draft.refuse(path, "different-value", refusal)
        if is_true(entry.get("isBinary")):
            self._draft.note(f"{path}.isBinary", "not-carried", "Left out: it had no effect here.")
        self._add("dataFrom", {"extract": self._reference(path, entry)}, {"extract": path})

    def _find(self, path: str, entry: Json) -> None:
        self._draft.refuse_unknown(entry, f"{path}.", ("path", "recursive"))
        if self._draft.spec["data"]:
            message = "ESO would let a named key win over one found here, where KES did not."
            self._draft.note(path, "order-changed", message)
        folder = str(entry["path"]).removesuffix("/")
        # ESO always recurses, and names each key by its whole path.
        below = ".+" if is_true(entry.get("recursive")) else "[^/]+"
        source = {
            "find": {"path": f"{folder}/", "name": {"regexp": f"^{re.escape(folder)}/{below}$"}},
            "rewrite": [{"regexp": {"source": "^.*/", "target": ""}}],
        }
        self._add("dataFrom", source, {"find": path})

    def _single(self, path: str, entry: Json) -> None:
        draft = self._draft
        draft.refuse_unknown(entry, f"{path}.", ("name", "property", *_REFERENCE_FIELDS))
        reference = self._reference(path, entry)
        try:
            if name := self._property(entry):
                reference["property"] = name
        except Violation as violation:
            draft.refuse(f"{path}.property", violation.code, violation.message)
        if is_true(entry.get("isBinary")):
            reference["decodingStrategy"] = "Base64"
            if self._rules.kes_binary_note and "property" not in reference:
                draft.note(f"{path}.isBinary", "check-binary", self._rules.kes_binary_note)
        converted = {"secretKey": entry.get("name"), "remoteRef": reference}
        self._add("data", converted, {"secretKey": f"{path}.name", "remoteRef": path})

    def _property(self, entry: Json) -> str:
        name = entry.get("property") or ""
        if not isinstance(name, str):
            raise Violation("invalid-value", "Expected text; put it in quotes.")
        return self._rules.kes_property(name, entry)

    def _reference(self, path: str, entry: Json) -> Json:
        draft, key = self._draft, entry.get("key")
        if isinstance(key, str):
            key = self._rules.kes_key(draft, path, entry, self._spec, self._target)
        reference = {"key": key}
        prefixes = self._rules.kes_version_fields
        for name in ("versionId", "versionStage", "version"):
            if entry.get(name) and name in prefixes and "version" not in reference:
                reference["version"] = f"{prefixes[name]}{entry[name]}"
            elif entry.get(name):
                draft.note(f"{path}.{name}", "not-carried", "Left out: it had no effect here.")
        return reference
