"""What is wrong in the fleet. An incident starts and ends slowly, so that flapping is one."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Q

from portal import clock
from portal.audit.models import AuditEvent
from portal.fleet.models import ClusterStatus
from portal.mappings.models import Delivery, Tally
from portal.mappings.states import EXPLANATIONS, PLATFORM, WAITING, Cause, State
from portal.notifications.models import Incident
from portal.records import batches, update_rows

CONFIRMED_AFTER = timedelta(minutes=1)
OVER_AFTER = timedelta(minutes=2)
DRIFT_OVER_AFTER = timedelta(hours=6)

# A pause or a wait is somebody's decision, and drift is a topic of its own.
_NOT_FAILURES = (Cause.NONE, Cause.PAUSED, Cause.DRIFTED, *WAITING)
_UNDECIDED = Q(state__in=[State.PENDING, State.APPLIED], cause="") | Q(cause=Cause.PAUSED)


class Place(NamedTuple):
    cluster: str
    cause: str
    tenant: str = ""
    mapping: str = ""

    @classmethod
    def of(cls, incident: Incident) -> "Place":
        return cls(incident.cluster, incident.cause, incident.tenant, incident.mapping)

    @property
    def trouble(self) -> "Place":
        """The one thing to fix: a broken cluster is the same news whichever tenants it hits."""
        return self if self.mapping else Place(self.cluster, self.cause)


def note_drift(event: AuditEvent) -> None:
    """Drift may be repaired at once, so it is an incident that has ended as it is noted."""
    place = Place(
        event.content["detail"]["cluster"], Cause.DRIFTED, event.tenant, event.object_name
    )
    now = clock.now()
    if not Incident.objects.filter(**place._asdict()).update(ended_at=now):
        Incident.objects.create(**place._asdict(), began_at=now, ended_at=now)


def survey() -> None:
    """Bring the incidents into line with what workers have stored."""
    now, (failing, unreachable) = clock.now(), _failing()
    undecided = set(Tally.objects.filter(_UNDECIDED).values_list("cluster__name", "tenant__name"))
    unwritten = Delivery.objects.filter(cause=Cause.FROZEN, waits=False)  # As if paused.
    undecided.update(unwritten.values_list("cluster__name", "tenant__name").distinct())
    changed, over = [], []
    for incident in Incident.objects.exclude(cause=Cause.DRIFTED):
        before = (incident.deliveries, incident.confirmed, incident.ended_at)
        if (place := Place.of(incident)) in failing:
            incident.deliveries, incident.ended_at = failing.pop(place), None
            incident.confirmed |= clock.has_lasted(incident.began_at, CONFIRMED_AFTER)
        elif place.cluster in unreachable or (
            place.cause != Cause.NOT_OBSERVED and (place.cluster, place.tenant) in undecided
        ):
            incident.ended_at = None  # Not knowing is no recovery.
        elif incident.ended_at is None:
            incident.ended_at = now
        elif clock.has_lasted(incident.ended_at, OVER_AFTER):
            over.append(incident.id)
        if (incident.deliveries, incident.confirmed, incident.ended_at) != before:
            changed.append(incident)
    new = (Incident(**p._asdict(), deliveries=n, began_at=now) for p, n in failing.items())
    drift = Incident.objects.filter(cause=Cause.DRIFTED)
    with transaction.atomic():
        update_rows(changed, ["deliveries", "confirmed", "ended_at"])
        for ids in batches(over):
            Incident.objects.filter(id__in=ids).delete()
        Incident.objects.bulk_create(new, batch_size=1000)
        drift.filter(confirmed=True, ended_at__lte=now - DRIFT_OVER_AFTER).delete()
        has_lasted = Q(began_at__lte=now - CONFIRMED_AFTER) | clock.ahead("began_at")
        drift.filter(has_lasted, confirmed=False).update(confirmed=True)


def failing_now() -> dict[Place, int]:
    """Return the number of failing deliveries in each place, by what workers have stored."""
    return _failing()[0]


def _failing() -> tuple[Counter[Place], set[str]]:
    """Return the number of failing deliveries in each place, and the unreachable clusters."""
    in_service = ClusterStatus.objects.unreachable().filter(cluster__credential__isnull=False)
    unreachable = set(in_service.values_list("cluster__name", flat=True))
    failing = Counter({Place(cluster, Cause.NOT_OBSERVED): 0 for cluster in unreachable})
    tenants_causes = set()
    tallies = Tally.objects.filter(Q(cluster__name__in=unreachable) | ~Q(cause__in=_NOT_FAILURES))
    for cluster, cause, tenant, count in tallies.values_list(
        "cluster__name", "cause", "tenant__name", "count"
    ):
        if cluster in unreachable:
            failing[Place(cluster, Cause.NOT_OBSERVED, tenant)] += count
        elif EXPLANATIONS[cause].who == PLATFORM:
            failing[Place(cluster, cause, tenant)] += count
        else:
            tenants_causes.add(cause)
    by_mapping = (
        Delivery.objects.open()
        .filter(cause__in=tenants_causes)
        .exclude(cluster__name__in=unreachable)
        .values_list("cluster__name", "cause", "tenant__name", "mapping__name")
        .annotate(count=Count("*"))
    )
    for cluster, cause, tenant, mapping, count in by_mapping:
        failing[Place(cluster, cause, tenant, mapping)] = count
    return failing, unreachable
