"""What an ExternalSecret names beside its stores: generators, and ConfigMaps with templates."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from portal.convert.drafts import Draft, fields, items, shown
from portal.convert.stores import StoreKey
from portal.documents import generators
from portal.documents.canonical import Json
from portal.documents.specs import is_periodic

Neighbours: TypeAlias = Mapping[StoreKey, Json]  # Manifests, by kind, name and namespace.
_CLUSTER_GENERATOR = "ClusterGenerator"
_KEPT = (
    "The mapping makes the value once, into an immutable Secret that outlives its ExternalSecret. "
    "Under the original's settings, an edit or a repair could replace it."
)


def neighbour_key(manifest: Any) -> StoreKey | None:
    kind, version = fields(manifest).get("kind"), str(fields(manifest).get("apiVersion"))
    if kind != "ConfigMap" and not version.startswith(f"{generators.GROUP}/"):
        return None
    metadata = fields(manifest.get("metadata"))
    namespace = metadata.get("namespace") if kind != _CLUSTER_GENERATOR else None
    return str(kind), str(metadata.get("name")), str(namespace or "")


def _find(neighbours: Neighbours, kind: str, name: Any, namespaces: list[Any]) -> Json | None:
    """It must be the same in each of the object's namespaces."""
    found = [
        neighbours.get((kind, str(name), str(at))) or neighbours.get((kind, str(name), ""))
        for at in namespaces
    ]
    contents = [m and (m.get("spec"), m.get("data")) for m in found]
    return found[0] or None if contents.count(contents[0]) == len(contents) else None


def read_generators(draft: Draft, neighbours: Neighbours, namespaces: list[Any]) -> None:
    lasting = []
    for section in ("data", "dataFrom"):
        for index, entry in enumerate(map(fields, items(draft.spec.get(section)))):
            source, field = fields(entry.get("sourceRef")), f"spec.{section}[{index}]"
            path = f"{field}.sourceRef.generatorRef"
            draft.refuse_unknown(source, f"{field}.sourceRef.", ("storeRef", "generatorRef"))
            if "generatorRef" not in source:
                continue
            if section == "data":
                draft.refuse(path, "generator", "ESO takes a generator only under dataFrom.")
            elif found := _generator(draft, path, source["generatorRef"], neighbours, namespaces):
                kind, settings = found
                entry["generate"] = {kind.name: settings}
                draft.origins[f"{field}.generate"] = path
                lasting += [] if kind.expires else [path]
    if lasting:
        _keep_value(draft, lasting[0])


def _generator(
    draft: Draft, path: str, reference: Any, neighbours: Neighbours, namespaces: list[Any]
) -> tuple[generators.GeneratorKind, Json] | None:
    kind, name = str(fields(reference).get("kind")), fields(reference).get("name")
    manifest = _find(neighbours, kind, name, namespaces)
    spec, title = fields(fields(manifest).get("spec")), f"{shown(kind)} {shown(name)}"
    if kind == _CLUSTER_GENERATOR and manifest:
        kind = str(spec.get("kind"))
        spec = fields(next(iter(fields(spec.get("generator")).values()), None))
    if kind not in generators.BY_KIND and (manifest or kind != _CLUSTER_GENERATOR):
        message = f"A mapping has no generator {shown(kind)}, only {', '.join(generators.BY_KIND)}."
        draft.refuse(path, "generator", message)
        return None
    if manifest is None:
        message = f"The settings of the {title} are not known: the input must hold it, once."
        draft.refuse(path, "generator-missing", message)
        return None
    generator = generators.BY_KIND[kind]
    settings = {name: value for name, value in spec.items() if value not in (None, "", [])}
    if generator.expires:
        settings = {name: value for name, value in settings.items() if name not in ("auth", "role")}
        message = f"The token is made under the tenant's own identity, whichever the {title} has."
        draft.note(path, "store-setting", message)
    return generator, settings


def _keep_value(draft: Draft, path: str) -> None:
    target = fields(draft.spec.get("target"))
    if is_periodic(draft.spec):
        draft.refuse(
            "spec.refreshInterval",
            "would-regenerate",
            "ESO replaces this generated value at every refresh, and a mapping never does. "
            "To keep the value, set refreshPolicy: CreatedOnce first.",
        )
    elif target.get("creationPolicy", "Owner") not in ("Owner", "Orphan"):
        message = "A mapping writes a generated value only into a Secret of its own."
        draft.refuse("spec.target.creationPolicy", "would-regenerate", message)
    kept = {"creationPolicy": "Orphan", "immutable": True}
    if not kept.items() <= target.items():
        draft.note(path, "generated-once", _KEPT)
    target.pop("deletionPolicy", None)
    target |= kept
    draft.spec["refreshPolicy"] = "CreatedOnce"


def inline_templates(draft: Draft, neighbours: Neighbours, namespaces: list[Any]) -> None:
    """Copy in the templates that ConfigMaps of the input hold. The schema refuses any others."""
    template = fields(fields(draft.spec.get("target")).get("template"))
    texts: Json = {}
    for source in map(fields, items(template.get("templateFrom"))):
        named = fields(source.get("configMap"))
        held = fields(
            fields(_find(neighbours, "ConfigMap", named.get("name"), namespaces)).get("data")
        )
        keys = [fields(item) for item in items(named.get("items"))]
        is_plain = (
            source.keys() <= {"configMap", "target"} and source.get("target", "Data") == "Data"
        )
        if not (is_plain and keys) or any(
            str(item.get("key")) not in held or item.get("templateAs", "Values") != "Values"
            for item in keys
        ):
            return
        texts |= {str(item["key"]): held[str(item["key"])] for item in keys}
    if texts:
        del template["templateFrom"]
        template["data"] = texts | fields(template.get("data"))
        message = "The ConfigMap's templates are copied in, so its later edits have no effect."
        draft.note("spec.target.template.templateFrom", "template-copied", message)
