"""How an object differs from what the portal last wrote: by field and editor, never by value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from portal.documents import rendering
from portal.documents.canonical import Json, digest_of
from portal.documents.rendering import Stamp
from portal.documents.specs import could_be_default, essence
from portal.mappings.records import DeliveryRecord
from portal.mappings.states import Cause
from portal.texts import some_of
from syncapp.kube.managed_fields import name_of
from syncapp.kube.observed import ObservedObject
from syncapp.kube.writes import WriteRefused

Path = tuple[str | int, ...]

MOST_FIELDS = 20
_LABELS, _ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")


@dataclass(frozen=True, slots=True)
class Divergence:
    kind: Literal["drift", "hold"]
    key: str  # The same for as long as the object differs in the same way.
    detail: str
    fields: tuple[str, ...] = ()
    managers: tuple[str, ...] = ()


class Difference(NamedTuple):
    path: Path
    is_added: bool
    could_be_default: bool


def spec_differences(wanted: Json, live: Json) -> list[Difference]:
    return list(_differences(essence(wanted), essence(live), ("spec",)))


def _differences(wanted: Any, live: Any, path: Path) -> Iterator[Difference]:
    if isinstance(wanted, dict) and isinstance(live, dict):
        for name in sorted(wanted.keys() | live.keys()):
            yield from _differences(wanted.get(name), live.get(name), (*path, name))
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, pair in enumerate(zip(wanted, live, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif wanted != live:
        is_plain_addition = wanted is None and not isinstance(live, dict | list)
        yield Difference(path, wanted is None, is_plain_addition and could_be_default(path))


def spell(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{ascii(s[:80])[1:-1]}" for s in path)[1:]


def refuse_if_altered(sent: Json, stored: Json) -> None:
    """A plain value that was not sent is no alteration, but a default of this cluster's CRD."""
    if altered := [spell(d.path) for d in spec_differences(sent, stored) if not d.could_be_default]:
        raise WriteRefused(Cause.REJECTED, f"A webhook in the cluster alters {some_of(altered)}.")


def origin_of(
    delivery: DeliveryRecord, seen: ObservedObject
) -> Literal["known", "unknown", "edited"]:
    """Say where the object's stamp comes from: this database, one that was lost, or a hand."""
    wanted = (delivery.revision, delivery.digest)
    if seen.content in (wanted, (delivery.written_revision, delivery.written_digest)):
        return "known"
    if not seen.stamped_by_portal:
        return "edited"
    if seen.revision >= delivery.revision or hold(seen, "").key == delivery.divergence:
        return "unknown"
    # Between the recorded revision and the wanted one lies a write whose worker died.
    return "known" if seen.revision >= delivery.written_revision else "edited"


def hold(seen: ObservedObject, detail: str) -> Divergence:
    return Divergence("hold", f"hold:{seen.uid}:{digest_of(seen.content)[:16]}", detail)


def deletion(uid: str, detail: str = "The object was deleted.") -> Divergence:
    return Divergence("drift", f"drift:{uid}:deleted", detail)


def find_divergence(
    delivery: DeliveryRecord, seen: ObservedObject, stamp: Stamp
) -> Divergence | None:
    origin = origin_of(delivery, seen)
    if origin == "unknown":
        detail = f"The cluster has a revision {seen.revision} that the database does not know"
        return hold(seen, f"{detail}, as after a restore.")
    if seen.deleting_since:
        return deletion(seen.uid)
    marks = list(_edited_marks(seen, stamp))
    if origin == "edited":
        marks += _edited_content_marks(delivery, seen)
    written = seen.content[1] if origin == "known" else delivery.written_digest
    paths = marks + _edited_spec(delivery, seen, written)
    if not paths:
        return None
    fields = tuple(map(spell, paths[:MOST_FIELDS]))
    managers = tuple(sorted({name_of(m) for m in seen.other_managers if _owns(m, paths)}))
    editors = f" by {some_of(managers)}" if managers else ""
    key = f"drift:{seen.uid}:{digest_of([seen.spec_digest, marks])[:16]}"
    return Divergence("drift", key, f"Edited{editors}: {some_of(fields)}.", fields, managers)


def _edited_marks(seen: ObservedObject, stamp: Stamp) -> Iterator[Path]:
    owner_marks = {
        rendering.MAPPING_ANNOTATION: stamp.mapping_id,
        rendering.CLUSTER_ANNOTATION: stamp.cluster_id,
    }
    for place, marks in ((_LABELS, stamp.labels), (_ANNOTATIONS, owner_marks)):
        for name, value in marks.items():
            if seen.marks.get(name) != value:
                yield *place, name


def _edited_content_marks(delivery: DeliveryRecord, seen: ObservedObject) -> Iterator[Path]:
    if seen.revision != delivery.written_revision:
        yield *_ANNOTATIONS, rendering.REVISION_ANNOTATION
    if seen.content[1] != delivery.written_digest:
        yield *_ANNOTATIONS, rendering.DIGEST_ANNOTATION


def _edited_spec(delivery: DeliveryRecord, seen: ObservedObject, written_digest: str) -> list[Path]:
    if seen.spec is None or seen.spec_digest in (written_digest, delivery.stored_digest):
        return []
    paths = [difference.path for difference in spec_differences(delivery.spec, seen.spec)]
    if written_digest != delivery.digest:
        # Some of the differences are a newer commit's, and nobody's edit.
        paths = [p for p in paths if any(_owns(m, [p]) for m in seen.other_managers)]
    return paths or [("spec",)]


def _owns(manager: Json, paths: list[Path]) -> bool:
    """Tell whether managedFields credits a manager with one of the paths. Lists are owned whole."""
    for path in paths:
        fields = manager.get("fieldsV1") or {}
        for step in path:
            if isinstance(step, int) or (fields := fields.get(f"f:{step}")) is None:
                break
        if fields is not None:
            return True
    return False
