"""An unmanaged object, reduced to references. Templates, labels and `auth` go no further."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from portal.fleet.models import Cluster
from portal.inventory.candidates import OTHER_PORTAL
from portal.inventory.models import UnmanagedSecret, UnmanagedStore
from portal.inventory.stores import plain_url
from portal.manifests.canonical import Json, canonical_json
from portal.manifests.convert import stores as store_facts
from portal.manifests.convert.drafts import fields, items
from portal.manifests.rendering import INSTALLATION_LABEL
from portal.manifests.screening import credential_in_new, storable
from syncapp.kube.handover import former_keeper
from syncapp.kube.stores import read_store

NOT_SHOWN = "(not shown)"
_MOST_REFERENCES = 600
_LONGEST_TEXT = 512
_ACCOUNT = re.compile(r"arn:[-a-z]+:iam::([0-9]{12}):")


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
    is_shared = raw["kind"] == "ClusterSecretStore"
    traits = {
        "open-to-all": report["openToAll"] or (is_shared and _has_open_condition(spec)),
        "operator-identity": _uses_operator_identity(name, fields(settings)),
        "inline-values": name == "fake",
    }
    return UnmanagedStore(
        **_identity(raw, cluster),
        provider=_screened(name, 64) if facts.provider == "other" else facts.provider,
        address=_address(name, fields(settings), facts),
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


def _uses_operator_identity(provider: str, settings: Json) -> bool:
    auth = fields(settings.get("auth"))
    if provider == "vault" and "kubernetes" in auth:
        return not fields(auth["kubernetes"]).keys() & {"serviceAccountRef", "secretRef"}
    is_ambient = provider in ("aws", "gcpsm") and not auth
    return is_ambient or "containerAuth" in auth or settings.get("authType") == "ManagedIdentity"


def _address(provider: str, settings: Json, facts: store_facts.StoreFacts) -> Json:
    address: Json = {}
    if provider == "vault":
        address = {
            "server": _server(settings.get("server")),
            "namespace": str(settings.get("namespace") or "").strip("/"),
            "mount": NOT_SHOWN if facts.refusal else facts.mount,
            "version": facts.kv_version,
        }
    elif provider == "aws":
        account = _ACCOUNT.match(str(settings.get("role")))
        address = {name: settings.get(name) for name in ("region", "prefix")}
        address["account"] = account and account[1]
    elif provider == "ibm":
        address = {"server": _server(settings.get("serviceUrl"))}
    return {name: _screened(value) for name, value in address.items()}


def _server(url: object) -> str:
    """Leave out a password or a query that somebody has put in the address."""
    try:
        parts = urlsplit(str(url or ""))
    except ValueError:
        return NOT_SHOWN
    if not parts.netloc:
        return NOT_SHOWN
    return plain_url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
