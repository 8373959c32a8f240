"""How a store in a cluster differs from what the portal wrote there."""

from portal.documents.canonical import digest_of
from portal.documents.rendering import DIGEST_ANNOTATION, TENANT_LABEL
from portal.documents.specs import spec_digest
from portal.texts import some_of
from syncapp.engine.divergence import MOST_FIELDS, Divergence, deletion, spec_differences, spell
from syncapp.engine.stores.targets import DesiredStore, StoreRecord
from syncapp.kube.secret_stores import ObservedStore


def content_of(row: StoreRecord, seen: ObservedStore) -> str:
    """Return the digest of the content that the portal wrote, or "" if it has been edited."""
    if (seen.uid, seen.generation) == (row.uid, row.generation):
        return row.written_digest  # An upgraded CRD may show defaults, which move no generation.
    return seen.stamp if seen.stamp == spec_digest(seen.spec) else ""


def find_drift(
    row: StoreRecord, wanted: DesiredStore, seen: ObservedStore | None, installation: str
) -> Divergence | None:
    if seen is None or seen.deleting_since:
        return _deletion(row, seen)
    content = content_of(row, seen)
    labels = wanted.labels(installation) | {TENANT_LABEL: row.tenant.name}
    if seen.stamp != row.written_digest and seen.labels.get(TENANT_LABEL) == wanted.tenant.name:
        labels[TENANT_LABEL] = wanted.tenant.name  # A hand-over whose worker died.
    fields = [f"metadata.labels.{k}" for k, value in labels.items() if seen.labels.get(k) != value]
    if not content:
        fields += [spell(d.path) for d in spec_differences(wanted.spec, seen.spec)] or ["spec"]
    elif seen.stamp != content:
        fields.append(f"metadata.annotations.{DIGEST_ANNOTATION}")
    return _edit(row, seen, fields) if fields else None


def unrepaired_drift(row: StoreRecord, seen: ObservedStore | None) -> Divergence | None:
    """Judge a store that is only left in place. Of its spec the portal has just the digest."""
    if seen is None or seen.deleting_since:
        return _deletion(row, seen)
    return None if content_of(row, seen) else _edit(row, seen, ["spec"])


def _deletion(row: StoreRecord, seen: ObservedStore | None) -> Divergence | None:
    uid, detail = seen.uid if seen else row.uid, f"The {row.title} was deleted."
    return deletion(uid, detail) if uid else None


def _edit(row: StoreRecord, seen: ObservedStore, fields: list[str]) -> Divergence:
    editors = f" by {some_of(seen.editors)}" if seen.editors else ""
    return Divergence(
        "drift",
        f"drift:{seen.uid}:{digest_of([spec_digest(seen.spec), fields])[:16]}",
        f"The {row.title} was edited{editors}: {some_of(fields)}.",
        tuple(fields[:MOST_FIELDS]),
        tuple(seen.editors),
    )
