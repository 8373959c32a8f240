"""An unmanaged object, reduced to references. Templates, labels and `auth` go no further."""

from collections.abc import Iterator

from portal.convert import stores as store_facts
from portal.convert.drafts import fields, items
from portal.documents.canonical import Json, canonical_json
from portal.documents.generators import references_in
from portal.documents.rendering import INSTALLATION_LABEL
from portal.documents.screening import credential_in_new, storable
from portal.fleet.models import Cluster
from portal.inventory.candidates import OTHER_PORTAL
from portal.inventory.models import UnmanagedSecret, UnmanagedStore
from portal.providers import PROVIDERS
from portal.providers.importing import NOT_SHOWN
from syncapp.kube.handover import former_keeper
from syncapp.kube.stores import read_store

_MOST_REFERENCES = 600
_LONGEST_TEXT = 512


def _screened(value: object, limit: int = _LONGEST_TEXT) -> str:
    """Anybody who may write in a namespace chooses this text."""
    text = str(value or "")
    return NOT_SHOWN if len(text) > limit or credential_in_new(text) else storable(text)


def _owner_kind(metadata: Json) -> str:
    owners = items(metadata.get("ownerReferences"))
    return next((_screened(owner.get("kind"), 64) for owner in owners), "")


def _identity(raw: Json, cluster: Cluster) -> Json:
    metadata = raw["metadata"]
    return {
        "cluster": cluster,
        "namespace": metadata.get("namespace", ""),
        "name": metadata["name"],
        "uid": metadata["uid"],
        "tracked_by": _keeper(metadata),
    }


def _keeper(metadata: Json) -> str:
    if INSTALLATION_LABEL in fields(metadata.get("labels")):
        return OTHER_PORTAL
    return _owner_kind(metadata) or former_keeper(metadata)


def reduce_secret(raw: Json, cluster: Cluster) -> UnmanagedSecret:
    spec = fields(raw.get("spec"))
    target = fields(spec.get("target"))
    entries = [fields(entry) for name in ("data", "dataFrom") for entry in items(spec.get(name))]
    sources = items(fields(target.get("template")).get("templateFrom"))
    traits = {
        "credential-in-spec": credential_in_new(canonical_json(spec).replace("\\n", "\n")),
        "reads-other-objects": any(fields(s).keys() & {"secret", "configMap"} for s in sources),
        "generator": any("generatorRef" in fields(entry.get("sourceRef")) for entry in entries),
    }
    references = {canonical_json(r): r for r in _references(spec, entries)}
    return UnmanagedSecret(
        **_identity(raw, cluster),
        secret_name=_screened(target.get("name") or raw["metadata"]["name"], 253),
        references=list(references.values())[:_MOST_REFERENCES],
        traits=[code for code, applies in traits.items() if applies],
        generators=sorted({_screened(g.get("kind"), 64) for g in references_in(spec)}) or None,
    )


def _references(spec: Json, entries: list[Json]) -> Iterator[Json]:
    for entry in entries:
        store = fields(fields(entry.get("sourceRef")).get("storeRef") or spec.get("secretStoreRef"))
        reference: Json = {
            "kind": _screened(store.get("kind") or "SecretStore"),
            "store": _screened(store.get("name")),
        }
        if remote := fields(entry.get("remoteRef") or entry.get("extract")):
            if remote.get("metadataPolicy") == "Fetch":
                reference["metadataPolicy"] = "Fetch"
            yield reference | {"key": _screened(remote.get("key")), "find": False}
        elif "find" in entry:
            yield reference | {"key": _screened(fields(entry["find"]).get("path")), "find": True}


def reduce_store(raw: Json, cluster: Cluster) -> UnmanagedStore:
    spec = fields(raw.get("spec"))
    name, settings = next(iter(fields(spec.get("provider")).items()), ("", {}))
    facts, report = store_facts.read_store(raw)[1], read_store(raw)[1]
    rules, settings = PROVIDERS[facts.provider].imports, fields(settings)
    is_shared = raw["kind"] == "ClusterSecretStore"
    traits = {
        "open-to-all": report["openToAll"] or (is_shared and _has_open_condition(spec)),
        "operator-identity": rules.uses_operator_identity(settings, fields(settings.get("auth"))),
        "inline-values": name == "fake",
    }
    return UnmanagedStore(
        **_identity(raw, cluster),
        provider=_screened(name, 64) if facts.provider == "other" else facts.provider,
        address={part: _screened(value) for part, value in rules.store_address(settings).items()},
        health=report["health"],
        traits=[code for code, applies in traits.items() if applies],
    )


def _has_open_condition(spec: Json) -> bool:
    return any(
        (
            "namespaceSelector" in condition
            and not any(fields(condition["namespaceSelector"]).values())
        )
        or {"", ".*", "^.*$", ".+", "^.+$"} & set(items(condition.get("namespaceRegexes")))
        for condition in map(fields, items(spec.get("conditions")))
    )
