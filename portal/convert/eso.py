"""ESO's ExternalSecrets and ClusterExternalSecrets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from portal.convert import engine_v1
from portal.convert.drafts import Draft, fields, items, label_of, shown
from portal.convert.placeholders import HELM_ACTION, check_placeholders
from portal.convert.secret_metadata import carry_metadata
from portal.convert.stores import StoreFacts, StoreKey, find_store
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.providers import PROVIDERS

VERSIONS = ("v1alpha1", "v1beta1", "v1")
_SPEC_FIELDS = ("secretStoreRef", "refreshInterval", "refreshPolicy", "target", "data", "dataFrom")
_SELECTORS = ("namespaceSelector", "namespaceSelectors")
_CLUSTER_FIELDS = (
    *("externalSecretSpec", "externalSecretName", "externalSecretMetadata"),
    *("namespaces", "refreshTime", *_SELECTORS),
)
_FREE_FORM = ("data", "labels", "annotations", "tags", "regexp")


def draft_eso(manifest: Json, target: Target, stores: Mapping[StoreKey, StoreFacts]) -> Draft:
    metadata, spec = fields(manifest.get("metadata")), fields(manifest.get("spec"))
    draft = Draft(label_of(manifest), metadata.get("name"))
    version = str(manifest.get("apiVersion")).rpartition("/")[2]
    if version not in VERSIONS:
        draft.refuse("apiVersion", "unknown-version", f"The versions are {', '.join(VERSIONS)}.")
    draft.refuse_unknown(manifest, "", ("apiVersion", "kind", "metadata", "spec", "status"))
    metadata_path = "metadata"
    if manifest.get("kind") == "ClusterExternalSecret":
        _read_cluster_fields(draft, spec)
        metadata_path = "spec.externalSecretMetadata"
        metadata = fields(spec.get("externalSecretMetadata"))
        spec = fields(spec.get("externalSecretSpec"))
        draft.origins |= {
            f"spec.{name}": f"spec.externalSecretSpec.{name}" for name in (*_SPEC_FIELDS, *spec)
        }
    elif metadata.get("namespace"):
        draft.namespaces = [metadata["namespace"]]
    draft.refuse_unknown(spec, "spec.", _SPEC_FIELDS)
    draft.spec = _without_blanks({name: spec[name] for name in _SPEC_FIELDS if name in spec})
    if version == "v1alpha1":
        _nest_extracts(draft)
    _read_template(draft, metadata, metadata_path, "v1" if version == "v1alpha1" else "v2")
    check_placeholders(draft)
    _refuse_unsupported(draft)
    _read_store(draft, target, stores)
    return draft


def _without_blanks(value: Any) -> Any:
    """Copy a spec. Go reads null and an empty text as it reads an absent field."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: dict(item) if name in _FREE_FORM and isinstance(item, dict) else _without_blanks(item)
        for name, item in value.items()
        if item not in (None, "", [])
    }


def _read_cluster_fields(draft: Draft, spec: Json) -> None:
    draft.refuse_unknown(spec, "spec.", _CLUSTER_FIELDS)
    draft.name = spec.get("externalSecretName") or draft.name
    draft.namespaces = list(items(spec.get("namespaces")))
    for index in range(len(draft.namespaces)):
        draft.origins[f"spec.destinations[{index}].namespace"] = f"spec.namespaces[{index}]"
    message = "A mapping names its namespaces. List them in spec.namespaces, with no selector."
    for field in (name for name in _SELECTORS if spec.get(name) not in (None, [])):
        for selector in items(spec[field]) or [spec[field]]:
            if not (names := _named_by(selector)):
                draft.refuse(f"spec.{field}", "namespace-selector", message)
            draft.namespaces += names
    draft.namespaces = list({str(name): name for name in draft.namespaces}.values())
    if not draft.namespaces and not draft.problems:
        draft.refuse("spec.namespaces", "namespace-selector", message)
    if spec.get("refreshTime"):
        message = "Left out: it says how often ESO looks for new namespaces."
        draft.note("spec.refreshTime", "not-carried", message)


def _named_by(selector: Any) -> list[Any]:
    """Return the namespaces of a selector that only lists names, and none for any other."""
    match selector:
        case {"matchLabels": {"kubernetes.io/metadata.name": name, **labels}, **rest}:
            return [] if labels or rest else [name]
        case {"matchExpressions": [{"key": key, "operator": "In", "values": [*names]}], **rest}:
            return [] if rest or key != "kubernetes.io/metadata.name" else names
    return []


def _nest_extracts(draft: Draft) -> None:
    sources = items(draft.spec.get("dataFrom"))
    for index, source in enumerate(sources):
        if "key" in fields(source):
            sources[index] = {"extract": source}
            draft.origins[f"spec.dataFrom[{index}].extract"] = f"spec.dataFrom[{index}]"


def _read_template(draft: Draft, metadata: Json, path: str, default_engine: str) -> None:
    target = fields(draft.spec.setdefault("target", {}))
    if carried := carry_metadata(draft, metadata, path, is_copied="template" not in target):
        target["template"] = {"metadata": carried}
        return
    template = fields(target.get("template"))
    if template.get("engineVersion", default_engine) != "v1":
        return
    template.pop("engineVersion", None)
    data = fields(template.get("data"))
    for key, text in data.items():
        try:
            data[key] = engine_v1.upgraded(text) if isinstance(text, str) else text
        except Violation as error:
            draft.refuse(f"spec.target.template.data.{shown(key)}", error.code, error.message)


def _refuse_unsupported(draft: Draft) -> None:
    """Name what ESO takes and a mapping does not, where the schema would call it a mistake."""
    for index, source in enumerate(map(fields, items(draft.spec.get("dataFrom")))):
        path = f"spec.dataFrom[{index}]"
        if isinstance(source.get("find"), dict) and "path" not in source["find"]:
            message = "This searches the whole store. A mapping needs a path within its grant."
            draft.refuse(f"{path}.find.path", "find-without-path", message)
        for step, rewrite in enumerate(map(fields, items(source.get("rewrite")))):
            for name in sorted(rewrite.keys() & {"merge", "transform"}):
                message = "A mapping rewrites keys only with regexp."
                draft.refuse(f"{path}.rewrite[{step}].{name}", "forbidden-field", message)
    template = fields(fields(draft.spec.get("target")).get("template"))
    for section in ("labels", "annotations"):
        for key, value in fields(fields(template.get("metadata")).get(section)).items():
            if "{{" in str(value) and not HELM_ACTION.search(str(value)):
                path = f"spec.target.template.metadata.{section}.{shown(key)}"
                draft.refuse(path, "template-in-metadata", "Use plain text: it is not secret.")


def _read_store(draft: Draft, target: Target, stores: Mapping[StoreKey, StoreFacts]) -> None:
    kind, name = _only_store(draft)
    namespace = draft.namespaces[0] if draft.namespaces else target.namespace
    facts = find_store(stores, kind, name, str(namespace))
    draft.store = f"{shown(kind)}/{shown(name)}"
    if facts:
        draft.provider, draft.mount = facts.provider, facts.mount
        draft.store += f"@{shown(facts.home)}" if facts.home else ""
        if facts.mount and target.mount not in (None, facts.mount):
            message = f"This store reads the mount {facts.mount}, and the backend {target.mount}."
            draft.refuse("spec.secretStoreRef", "other-mount", message)
        if facts.refusal:
            draft.refuse("spec.secretStoreRef", "store-not-supported", facts.refusal)
        target = replace(target, kv_version=facts.kv_version)
    shorten_eso_keys(draft, target, key_has_mount=bool(facts and not facts.mount))


def _only_store(draft: Draft) -> tuple[str, str]:
    """Take the references to stores out of the spec, where they all name one."""
    default = fields(draft.spec.pop("secretStoreRef", None))
    first = None
    for section in ("data", "dataFrom"):
        for index, entry in enumerate(map(fields, items(draft.spec.get(section)))):
            path = f"spec.{section}[{index}].sourceRef"
            source = fields(entry.pop("sourceRef", None))
            if source.keys() - {"storeRef"}:
                message = "A mapping reads a backend, and cannot use a generator."
                draft.refuse(f"{path}.generatorRef", "generator", message)
                continue
            reference = fields(source.get("storeRef")) or default
            store = (str(reference.get("kind", "SecretStore")), str(reference.get("name", "")))
            if store != (first := first or store):
                message = "This reads a second store, and a mapping reads one. Split the object."
                draft.refuse(path, "several-stores", message)
    if first and not first[1]:
        draft.refuse("spec.secretStoreRef.name", "required", "This names no store. Is it a patch?")
    return first or ("SecretStore", "")


def shorten_eso_keys(draft: Draft, target: Target, *, key_has_mount: bool = False) -> None:
    """`key_has_mount` is for a store that has no path, so that each key picks its own."""
    if provider := draft.provider or target.provider:
        PROVIDERS[provider].imports.shorten_eso_keys(draft, target, key_has_mount=key_has_mount)
        return
    for path, reference in draft.references():
        if reference["key"].split("/")[1:2] == ["data"]:
            message = "This key is kept whole. If it starts with a Vault mount, give --mount."
            draft.note(f"{path}.key", "key-kept", message)
