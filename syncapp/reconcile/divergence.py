"""How an object differs from what the portal last wrote: by field and editor, never by value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from portal.manifests import rendering
from portal.manifests.canonical import Json, digest_of
from portal.manifests.rendering import Stamp
from portal.manifests.specs import essence
from portal.mappings.models import Delivery
from portal.texts import some_of
from syncapp.kube.seen import Seen

Path = tuple[str | int, ...]

_MOST_FIELDS = 20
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
    is_scalar: bool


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
        yield Difference(path, wanted is None, not isinstance(live, dict | list))


def spell(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{ascii(s[:80])[1:-1]}" for s in path)[1:]


def is_known_content(delivery: Delivery, seen: Seen) -> bool:
    """Tell whether the object's stamp is one that this database has had a worker write."""
    wanted = (delivery.revision, delivery.digest)
    if seen.content in (wanted, (delivery.written_revision, delivery.written_digest)):
        return True
    # Between the recorded revision and the wanted one lies a write whose worker died.
    is_between = delivery.written_revision <= seen.revision < delivery.revision
    return is_between and seen.stamped_by_portal and _hold_key(seen) != delivery.divergence


def _hold_key(seen: Seen) -> str:
    return f"hold:{seen.uid}:{digest_of(seen.content)[:16]}"


def hold(seen: Seen, detail: str) -> Divergence:
    return Divergence("hold", _hold_key(seen), detail)


def find_hold(delivery: Delivery, seen: Seen) -> Divergence | None:
    """Notice content that this installation wrote, and that its database does not know."""
    if not seen.stamped_by_portal or is_known_content(delivery, seen):
        return None
    held = hold(
        seen,
        f"The cluster has a revision {seen.revision} that the database does not know, "
        "as after a restore.",
    )
    return held if seen.revision >= delivery.revision or held.key == delivery.divergence else None


def deletion(uid: str) -> Divergence:
    return Divergence("drift", f"drift:{uid}:deleted", "The object was deleted.")


def find_drift(delivery: Delivery, seen: Seen, stamp: Stamp) -> Divergence | None:
    if seen.deleting_since:
        return deletion(seen.uid)
    paths = [*_edited_marks(delivery, seen, stamp), *_edited_spec(delivery, seen)]
    if not paths:
        return None
    fields = tuple(map(spell, paths[:_MOST_FIELDS]))
    managers = tuple(sorted({m["manager"][:128] for m in seen.other_managers if _owns(m, paths)}))
    editors = f" by {some_of(managers)}" if managers else ""
    key = f"drift:{seen.uid}:{digest_of([seen.spec_digest, fields])[:16]}"
    return Divergence("drift", key, f"Edited{editors}: {some_of(fields)}.", fields, managers)


def _edited_marks(delivery: Delivery, seen: Seen, stamp: Stamp) -> Iterator[Path]:
    owner_marks = {
        rendering.MAPPING_ANNOTATION: stamp.mapping_id,
        rendering.CLUSTER_ANNOTATION: stamp.cluster_id,
    }
    for place, marks in ((_LABELS, stamp.labels), (_ANNOTATIONS, owner_marks)):
        yield from (
            (*place, name) for name, value in marks.items() if seen.marks.get(name) != value
        )
    if not is_known_content(delivery, seen) and not find_hold(delivery, seen):
        if seen.revision != delivery.written_revision:
            yield *_ANNOTATIONS, rendering.REVISION_ANNOTATION
        if seen.content[1] != delivery.written_digest:
            yield *_ANNOTATIONS, rendering.DIGEST_ANNOTATION


def _edited_spec(delivery: Delivery, seen: Seen) -> list[Path]:
    if seen.spec is None:
        return []
    stamped = seen.content[1] if is_known_content(delivery, seen) else delivery.written_digest
    if seen.spec_digest in (stamped, delivery.stored_digest):
        return []
    return [d.path for d in spec_differences(delivery.spec, seen.spec)] or [("spec",)]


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
