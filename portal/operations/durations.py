"""Counts how long deliveries and approvals took, by following what has been stored."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, Subquery

from portal import locks
from portal.audit.models import AuditEvent
from portal.changes.models import Change
from portal.mappings.models import Transition
from portal.mappings.states import WAITING, State
from portal.operations.models import Histogram

_BATCH = 5000
BOUNDS = {
    "sync": (0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600),
    "approval": (60, 300, 900, 3600, 4 * 3600, 24 * 3600, 72 * 3600, 168 * 3600),
}


def _syncs(after: int, upto: int) -> Iterable[timedelta]:
    """A revision's first transition is its commit or release. Only its first `synced` counts."""
    earlier = Transition.objects.filter(
        delivery=OuterRef("delivery"), revision=OuterRef("revision"), id__lt=OuterRef("id")
    )
    released = earlier.exclude(cause__in=WAITING)
    firsts = (
        Transition.objects.filter(id__gt=after, id__lte=upto, state=State.SYNCED)
        .exclude(Exists(earlier.filter(state=State.SYNCED)))
        .annotate(committed=Subquery(released.order_by("id").values("time")[:1]))
    )
    return [end - start for start, end in firsts.values_list("committed", "time") if start]


def _approvals(after: int, upto: int) -> Iterable[timedelta]:
    commits = AuditEvent.objects.filter(action="change.commit", pk__gt=after, pk__lte=upto)
    changes = Change.objects.filter(id__in=commits.values("change_id"), break_glass_at=None)
    times = changes.values_list("created_at", "decided_at", "approved_by")
    return [end - start for start, end, approvers in times if end and approvers]


def count_new() -> bool:
    """Count one batch of each. Return whether more is waiting."""
    behind = [
        _count("sync", _last_transition(), _syncs),
        _count("approval", AuditEvent.objects.aggregate(last=Max("pk"))["last"] or 0, _approvals),
    ]
    return any(behind)


def _last_transition() -> int:
    """Ids are given before commits, so wait for the workers that may have a lower one."""
    last: int = Transition.objects.aggregate(last=Max("pk"))["last"] or 0
    if not Histogram.objects.filter(name="sync", position=last).exists():
        with locks.holding(locks.TRANSITIONS):
            pass
    return last


def _count(name: str, last: int, source: Callable[[int, int], Iterable[timedelta]]) -> bool:
    histogram, _ = Histogram.objects.get_or_create(name=name, defaults={"position": 0})
    upto = min(last, histogram.position + _BATCH)
    if upto > histogram.position:
        durations = [duration.total_seconds() for duration in source(histogram.position, upto)]
        buckets = (next((b for b in BOUNDS[name] if d <= b), "+Inf") for d in durations)
        counts = Counter(histogram.counts) + Counter(map(str, buckets))
        as_read = Histogram.objects.filter(name=name, position=histogram.position)
        as_read.update(counts=counts, total=histogram.total + sum(durations), position=upto)
    return upto < last
