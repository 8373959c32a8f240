"""An ExternalSecret as a cluster has it, reduced to what decisions need.

The text of its condition can quote a secret value, so it is classified here and not kept.
"""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import datetime

from portal.documents import rendering, specs
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json, digest_of
from syncapp.kube.managed_fields import annotations_of, managers_of, metadata_of

FIELD_MANAGER = "secret-portal"

_TRACKING_MARKS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "meta.helm.sh/release-name": "Helm",
}
_MARKS = (
    rendering.MANAGED_BY_LABEL,
    rendering.INSTALLATION_LABEL,
    rendering.TENANT_LABEL,
    rendering.MAPPING_ANNOTATION,
    rendering.CLUSTER_ANNOTATION,
    rendering.REVISION_ANNOTATION,
    rendering.DIGEST_ANNOTATION,
    rendering.REFRESH_ANNOTATION,
)
OWNER_MARKS = frozenset(_MARKS[1:-1])  # Those that no other tool sets.
_CONTENT_MARKS = {f"f:{rendering.REVISION_ANNOTATION}", f"f:{rendering.DIGEST_ANNOTATION}"}
_NUMBER = re.compile("[0-9]{1,18}")
_DIGEST = re.compile("[0-9a-f]{64}")
_SECRET_NAME = re.compile("[-a-z0-9.]{1,253}")
_READY_REASONS = {"SecretSynced": "synced", "SecretDeleted": "deleted", "SecretMissing": "missing"}


@dataclass(frozen=True, slots=True)
class Status:
    ready: bool | None = None
    # synced, deleted, missing or retained if ready; else owned or immutable; "" if not known.
    finding: str = ""
    since: datetime | None = None
    synced_generation: int = 0
    refreshed_at: datetime | None = None
    saw_refresh: bool = False  # The last success came after the refresh annotation was set.


@dataclass(slots=True)
class ObservedObject:
    namespace: str
    name: str
    uid: str
    resource_version: str
    generation: int
    applied_at: datetime | None
    deleting_since: datetime | None
    awaits_operator: bool  # ESO's finalizer is on it.
    marks: dict[str, str]  # The portal's own labels and annotations.
    stamped_by_portal: bool  # No other field manager has changed the revision or the digest.
    tracked_by: str
    secret_name: str
    creation_policy: str
    deletion_policy: str
    spec_digest: str
    status: Status
    # Kept only while the spec is not what its stamp says, to name fields and editors.
    spec: Json | None = field(repr=False)
    other_managers: list[Json] = field(repr=False)
    fingerprint: str = ""  # What an adoption pins. Only an object of no installation has one.
    immutable_content: str = ""  # The `content_digest` of a spec that sets `immutable`.

    @property
    def immutable(self) -> bool:
        return bool(self.immutable_content)

    @property
    def installation(self) -> str:
        return self.marks.get(rendering.INSTALLATION_LABEL, "")

    @property
    def revision(self) -> int:
        return min(parse_number(self.marks.get(rendering.REVISION_ANNOTATION)), 2**31 - 1)

    @property
    def content(self) -> tuple[int, str]:
        """The revision and digest that the object claims to hold."""
        return self.revision, self.marks.get(rendering.DIGEST_ANNOTATION, "")

    @property
    def owned_secrets(self) -> list[str]:
        """The Secret that ESO may have marked as this object's, unless the spec was edited."""
        has_written = self.creation_policy == "Owner" and self.status.synced_generation
        return [self.secret_name] if has_written and self.spec is None else []

    @property
    def refresh(self) -> str:
        return self.marks.get(rendering.REFRESH_ANNOTATION, "")


def parse_time(text: object) -> datetime | None:
    """Anyone who may write in a namespace chooses these, and Go reads years that Python cannot."""
    try:
        time = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return time if 1970 < time.year < 9000 else None


def parse_number(text: object) -> int:
    return int(str(text)) if _NUMBER.fullmatch(str(text)) else 0


def tracker_of(marks: Json) -> str:
    """Name the tool that these labels and annotations say tracks an object, if any."""
    return next((tool for mark, tool in _TRACKING_MARKS.items() if mark in marks), "")


def secret_name_of(raw: Json) -> str:
    name: str = ((raw.get("spec") or {}).get("target") or {}).get("name") or raw["metadata"]["name"]
    return name if _SECRET_NAME.fullmatch(name) else ""


def read_object(raw: Json) -> ObservedObject:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    marks = {
        name: source[name]
        for source, names in ((labels, _MARKS[:3]), (annotations, _MARKS[3:]))
        for name in names
        if name in source
    }
    managers = managers_of(metadata)
    others = [m for m in managers if m.get("manager") != FIELD_MANAGER]
    own_times = [m.get("time") or "" for m in managers if m.get("manager") == FIELD_MANAGER]
    if not _DIGEST.fullmatch(marks.get(rendering.DIGEST_ANNOTATION, "")):
        marks.pop(rendering.DIGEST_ANNOTATION, None)
    own_marks = {name for m in managers if m not in others for name in annotations_of(m)}
    foreign_marks = {name for m in others for name in annotations_of(m)} - own_marks
    stamped_by_portal = rendering.DIGEST_ANNOTATION in marks and not foreign_marks & _CONTENT_MARKS
    target = spec.get("target") or {}
    spec_digest = specs.spec_digest(spec)
    is_as_stamped = stamped_by_portal and spec_digest == marks.get(rendering.DIGEST_ANNOTATION)
    return ObservedObject(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        resource_version=metadata["resourceVersion"],
        generation=metadata.get("generation", 1),
        applied_at=parse_time(max(own_times, default="") or metadata.get("creationTimestamp")),
        deleting_since=parse_time(metadata.get("deletionTimestamp")),
        awaits_operator=any(ESO_GROUP in name for name in metadata.get("finalizers") or ()),
        marks=marks,
        stamped_by_portal=stamped_by_portal,
        tracked_by=tracker_of(annotations | labels),
        secret_name=secret_name_of(raw),
        creation_policy=specs.creation_policy(spec),
        deletion_policy=specs.deletion_policy(spec),
        immutable_content=specs.content_digest(spec) if target.get("immutable") else "",
        spec_digest=spec_digest,
        status=_read_status(raw.get("status") or {}, labels, annotations),
        spec=None if is_as_stamped else spec,
        other_managers=[m for m in others if not is_as_stamped or _sets_marks(m)],
        fingerprint="" if rendering.INSTALLATION_LABEL in marks else _fingerprint(raw, spec_digest),
    )


def _fingerprint(raw: Json, spec_digest: str) -> str:
    """Cover all that a conversion reads. Status and requests for a refresh may move on."""
    metadata = raw["metadata"]
    annotations = dict(metadata.get("annotations") or {})
    annotations.pop(rendering.REFRESH_ANNOTATION, None)
    owners = [owner.get("uid") for owner in metadata.get("ownerReferences") or ()]
    labels = metadata.get("labels") or {}
    return digest_of([metadata["uid"], spec_digest, labels, annotations, owners])


def _sets_marks(manager: Json) -> bool:
    metadata = metadata_of(manager)
    return "f:labels" in metadata or "f:annotations" in metadata


def _read_status(status: Json, labels: Json, annotations: Json) -> Status:
    condition = next((c for c in status.get("conditions") or () if c.get("type") == "Ready"), None)
    if condition is None:
        return Status()
    generation, _, metadata_hash = str(status.get("syncedResourceVersion", "")).partition("-")
    ready = condition.get("status") == "True"
    return Status(
        ready=ready,
        finding=_finding(ready, condition.get("reason", ""), condition.get("message", "")),
        since=parse_time(condition.get("lastTransitionTime")),
        synced_generation=parse_number(generation),
        refreshed_at=parse_time(status.get("refreshTime")),
        saw_refresh=rendering.REFRESH_ANNOTATION in annotations
        and metadata_hash in metadata_hashes(labels, annotations),
    )


def _finding(ready: bool, reason: str, message: str) -> str:
    if ready:
        return "retained" if "retained" in message else _READY_REASONS.get(reason, "")
    if message.startswith(("target is owned by", "failed to take ownership")):
        return "owned"
    return "immutable" if message.endswith("target is immutable") else ""


def metadata_hashes(labels: Json, annotations: Json) -> tuple[str, str]:
    """Return ESO's hash of labels and annotations: SHA3-224, and MD5 for releases before 0.16.2."""

    def go_map(entries: Json) -> str:
        return "map[" + " ".join(f"{key}:{value}" for key, value in sorted(entries.items())) + "]"

    text = f"{{annotations:{go_map(annotations)} labels:{go_map(labels)}}}".encode()
    return hashlib.sha3_224(text).hexdigest(), hashlib.md5(text, usedforsecurity=False).hexdigest()
