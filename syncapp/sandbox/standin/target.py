"""Works out what an ExternalSecret's target Secret should look like. Nothing here does I/O."""

import base64
import copy
from collections.abc import Mapping

from portal.documents.canonical import Json
from syncapp.sandbox.standin import templates
from syncapp.sandbox.standin.errors import SyncError, Unsupported
from syncapp.sandbox.standin.events import COMPONENT
from syncapp.sandbox.standin.fetching import Data
from syncapp.sandbox.standin.formats import data_hash, digest

MANAGED_LABEL = "reconcile.external-secrets.io/managed"
CREATED_BY_LABEL = "reconcile.external-secrets.io/created-by"
DATA_HASH_ANNOTATION = "reconcile.external-secrets.io/data-hash"


class TargetRefused(SyncError):
    """A failure that waiting cannot cure. `summary` is the Ready condition's message."""

    def __init__(self, summary: str, detail: str) -> None:
        super().__init__(detail)
        self.summary = summary


def target_name(external_secret: Json) -> str:
    named = external_secret.get("spec", {}).get("target", {}).get("name")
    return str(named or external_secret["metadata"]["name"])


def field_manager(external_secret: Json) -> str:
    return f"{COMPONENT}/{external_secret['metadata']['name']}"[:128]


def creator_mark(external_secret: Json) -> str:
    return digest("{namespace}/{name}".format_map(external_secret["metadata"]))


def label_of(secret: Json, label: str) -> str | None:
    value: str | None = secret["metadata"].get("labels", {}).get(label)
    return value


def controller_of(secret: Json) -> Json:
    owners = secret["metadata"].get("ownerReferences", [])
    return next((owner for owner in owners if owner.get("controller")), {})


def was_written_by_stand_in(secret: Json) -> bool:
    entries = secret["metadata"].get("managedFields", [])
    return any(entry["manager"].startswith(COMPONENT) for entry in entries)


def is_intact(secret: Json) -> bool:
    """Whether its data is what an operator last wrote."""
    recorded = secret["metadata"].get("annotations", {}).get(DATA_HASH_ANNOTATION)
    return bool(recorded == data_hash(_decoded_data(secret)))


def wanted_secret(external_secret: Json, existing: Json | None, fetched: Data) -> Json:
    target = external_secret["spec"]["target"]
    secret = copy.deepcopy(existing) if existing else _blank_secret(external_secret)
    metadata = secret["metadata"]
    _set_owner(secret, external_secret)

    written = _fields_written_by(secret, field_manager(external_secret))
    data = _decoded_data(secret)
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    if existing and target.get("immutable"):
        # ESO goes by the spec's flag, not the Secret's. It skips the template, and reports success.
        written = {}
    else:
        rendered, labels, annotations = _contents(external_secret, fetched)
        if secret_type := target.get("template", {}).get("type"):
            secret["type"] = secret_type
        merges = target["creationPolicy"] in ("Merge", "CreateOrMerge")
        kept = {k: v for k, v in data.items() if f"f:{k}" not in written.get("f:data", {})}
        data = (kept if merges else {}) | rendered

    metadata.get("labels", {}).pop(CREATED_BY_LABEL, None)
    labels[MANAGED_LABEL] = "true"
    if target["creationPolicy"] == "Owner":
        labels[CREATED_BY_LABEL] = creator_mark(external_secret)
    annotations[DATA_HASH_ANNOTATION] = data_hash(data)
    for field, entries in (("labels", labels), ("annotations", annotations)):
        ours = written.get("f:metadata", {}).get(f"f:{field}", {})
        foreign = {k: v for k, v in metadata.get(field, {}).items() if f"f:{k}" not in ours}
        metadata[field] = foreign | entries

    secret["data"] = {key: base64.b64encode(value).decode() for key, value in data.items()}
    if target.get("immutable"):
        secret["immutable"] = True
    return secret


def _blank_secret(external_secret: Json) -> Json:
    namespace = external_secret["metadata"]["namespace"]
    metadata = {"namespace": namespace, "name": target_name(external_secret)}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}


def _set_owner(secret: Json, external_secret: Json) -> None:
    name = external_secret["metadata"]["name"]
    controller = controller_of(secret)
    is_ours = controller.get("kind") == "ExternalSecret" and controller["name"] == name
    if controller.get("kind") == "ExternalSecret" and not is_ours:
        raise TargetRefused(
            "target is owned by another ExternalSecret",
            f"secret is owned by another ExternalSecret: {controller['name']}",
        )
    owners = secret["metadata"].get("ownerReferences", [])
    owners = [owner for owner in owners if not (is_ours and owner is controller)]
    if external_secret["spec"]["target"]["creationPolicy"] == "Owner":
        if controller and not is_ours:
            raise TargetRefused(
                "failed to take ownership of target secret",
                "could not set controller reference on secret: it is already owned by another "
                f"{controller['kind']} controller {controller['name']}",
            )
        owners.append(
            {
                "apiVersion": external_secret["apiVersion"],
                "kind": "ExternalSecret",
                "name": name,
                "uid": external_secret["metadata"]["uid"],
                "controller": True,
                "blockOwnerDeletion": True,
            }
        )
    secret["metadata"]["ownerReferences"] = owners


def _contents(external_secret: Json, fetched: Data) -> tuple[Data, dict[str, str], dict[str, str]]:
    """The data, labels and annotations that this ExternalSecret contributes."""
    template = external_secret["spec"]["target"].get("template")
    if template is None:
        metadata = external_secret["metadata"]
        return fetched, dict(metadata.get("labels", {})), dict(metadata.get("annotations", {}))

    def rendered(sources: Mapping[str, str]) -> Data:
        return {key: templates.render(key, source, fetched) for key, source in sources.items()}

    def rendered_metadata(field: str) -> dict[str, str]:
        values = rendered(template.get("metadata", {}).get(field, {}))
        return {key: value.decode(errors="replace") for key, value in values.items()}

    try:
        if template.get("templateFrom"):
            raise Unsupported("templateFrom is not implemented")
        data = rendered(template.get("data", {}))
        if not data or template.get("mergePolicy") == "Merge":
            data = fetched | data
        return data, rendered_metadata("labels"), rendered_metadata("annotations")
    except SyncError as error:
        raise SyncError(
            "could not apply template: could not execute template: "
            f"could not execute template: {error}"
        ) from None


def _fields_written_by(secret: Json, manager: str) -> Json:
    entries = secret["metadata"].get("managedFields", [])
    return next((entry["fieldsV1"] for entry in entries if entry["manager"] == manager), {})


def _decoded_data(secret: Json) -> Data:
    return {key: base64.b64decode(value or "") for key, value in secret.get("data", {}).items()}
