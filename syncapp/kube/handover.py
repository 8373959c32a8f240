"""Patches that move an ExternalSecret between the portal and others, and leave it in place."""

from portal.convert.secret_metadata import is_tracking
from portal.documents import rendering
from portal.documents.canonical import Json
from syncapp.kube.observed import FIELD_MANAGER, OWNER_MARKS, tracker_of

_SECTIONS = ("labels", "annotations")
# Argo CD's default mark before 3.0. Charts set it too, so it counts only if Argo CD wrote it.
_INSTANCE_LABEL = "app.kubernetes.io/instance"


def former_keeper(metadata: Json) -> str:
    """Name the tool that tracks an object which is not the portal's, if any does."""
    labels = metadata.get("labels") or {}
    if tool := tracker_of((metadata.get("annotations") or {}) | labels):
        return tool
    if _has_argo_label(metadata):
        return "Argo CD"
    return "Helm" if labels.get(rendering.MANAGED_BY_LABEL) == "Helm" else ""


def _has_argo_label(metadata: Json) -> bool:
    managers = (entry.get("manager", "") for entry in metadata.get("managedFields") or ())
    is_argo = any(manager.startswith("argocd") for manager in managers)
    return is_argo and _INSTANCE_LABEL in (metadata.get("labels") or {})


def claim_patch(raw: Json) -> Json:
    """Take the spec from its managers, and credit the portal with the tracking marks.

    This alters no content, so it can be repeated. The apply that follows then drops those marks
    and sets the template in one write, and ESO never sees half of a take-over.
    """
    metadata = raw["metadata"]
    claimed: Json = {
        f"f:{section}": {
            f"f:{key}": {}
            for key, value in (metadata.get(section) or {}).items()
            if is_tracking(key, value) and key != rendering.REFRESH_ANNOTATION
        }
        for section in _SECTIONS
    }
    # Never an empty claim: the server credits everything to a stranger if no manager is left.
    claimed["f:labels"][f"f:{rendering.MANAGED_BY_LABEL}"] = {}
    if _has_argo_label(metadata):
        claimed["f:labels"][f"f:{_INSTANCE_LABEL}"] = {}
    fields = {"f:metadata": {name: marks for name, marks in claimed.items() if marks}}
    if raw["spec"].get("target", {}).get("template", {}).get("engineVersion") == "v1":
        # Left for a later write, the old engine would render the new templates into the Secret.
        fields["f:spec"] = {"f:target": {"f:template": {"f:engineVersion": {}}}}
    ours = {
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": raw["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }
    others = [_without(entry, claimed) for entry in _other_managers(metadata)]
    return {"metadata": {"managedFields": [*(e for e in others if e["fieldsV1"]), ours]}}


def release_patch(raw: Json) -> Json:
    """Remove the portal's marks and its hold on fields. The spec stays as it is."""
    metadata = raw["metadata"]
    marks = {
        section: {
            key: None
            for key, value in (metadata.get(section) or {}).items()
            if key in OWNER_MARKS or (key, value) == (rendering.MANAGED_BY_LABEL, FIELD_MANAGER)
        }
        for section in _SECTIONS
    }
    # To the server an empty list means no change, and one empty entry means none.
    return {"metadata": marks | {"managedFields": _other_managers(metadata) or [{}]}}


def _other_managers(metadata: Json) -> list[Json]:
    entries = metadata.get("managedFields") or ()
    return [entry for entry in entries if entry.get("manager") != FIELD_MANAGER]


def _without(entry: Json, claimed: Json) -> Json:
    fields = {name: f for name, f in (entry.get("fieldsV1") or {}).items() if name != "f:spec"}
    owned: Json = {
        name: {key: {} for key in below if key not in claimed[name]} if name in claimed else below
        for name, below in fields.pop("f:metadata", {}).items()
    }
    if owned := {name: below for name, below in owned.items() if below}:
        fields["f:metadata"] = owned
    return entry | {"fieldsV1": fields}
