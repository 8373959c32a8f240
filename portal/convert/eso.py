"""ESO's ExternalSecrets and ClusterExternalSecrets."""

from collections.abc import Mapping
from typing import Any

from portal.convert import engine_v1
from portal.convert.drafts import Draft, fields, items, label_of, shown
from portal.convert.neighbours import Neighbours, inline_templates, read_generators
from portal.convert.placeholders import HELM_ACTION, check_escapes, check_placeholders
from portal.convert.secret_metadata import carry_metadata
from portal.convert.selectors import read_selector
from portal.convert.sources import read_stores
from portal.convert.stores import StoreFacts, StoreKey
from portal.convert.target import Target
from portal.documents.canonical import Json
from portal.documents.problems import Violation

VERSIONS = ("v1alpha1", "v1beta1", "v1")
_SPEC_FIELDS = ("secretStoreRef", "refreshInterval", "refreshPolicy", "target", "data", "dataFrom")
_SELECTORS = ("namespaceSelector", "namespaceSelectors")
_CLUSTER_FIELDS = (
    *("externalSecretSpec", "externalSecretName", "externalSecretMetadata"),
    *("namespaces", "refreshTime", *_SELECTORS),
)
_FREE_FORM = ("data", "labels", "annotations", "tags", "regexp")


def draft_eso(
    manifest: Json,
    target: Target,
    stores: Mapping[StoreKey, StoreFacts],
    neighbours: Neighbours | None = None,
    *,
    is_live: bool = False,
) -> Draft:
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
    namespaces = [*draft.namespaces, *(s["namespace"] for s in draft.selectors)] or [
        target.namespace
    ]
    inline_templates(draft, neighbours or {}, namespaces)
    _read_template(draft, metadata, metadata_path, "v1" if version == "v1alpha1" else "v2")
    check_placeholders(draft)
    if not is_live:
        check_escapes(draft)
    _refuse_unsupported(draft)
    read_generators(draft, neighbours or {}, namespaces)
    read_stores(draft, target, stores)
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
    for field in (name for name in _SELECTORS if spec.get(name) not in (None, [])):
        for selector in items(spec[field]) or [spec[field]]:
            read_selector(draft, f"spec.{field}", selector)
    draft.namespaces = list({str(name): name for name in draft.namespaces}.values())
    if not (draft.namespaces or draft.selectors or draft.problems):
        message = "This chooses no namespace. List some, or give a selector."
        draft.refuse("spec.namespaces", "namespace-selector", message)
    if spec.get("refreshTime"):
        message = "Left out: it says how often ESO looks for new namespaces."
        draft.note("spec.refreshTime", "not-carried", message)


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
    template = fields(fields(draft.spec.get("target")).get("template"))
    for section in ("labels", "annotations"):
        for key, value in fields(fields(template.get("metadata")).get(section)).items():
            if "{{" in str(value) and not HELM_ACTION.search(str(value)):
                path = f"spec.target.template.metadata.{section}.{shown(key)}"
                draft.refuse(path, "template-in-metadata", "Use plain text: it is not secret.")
