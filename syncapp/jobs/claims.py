"""Taking a job, keeping it and giving it back."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q

from portal import clock
from portal.jobs.models import Job
from syncapp.jobs.duty import Duty

DURATION = timedelta(seconds=60)
_LONGEST_BACKOFF = 600


@dataclass(frozen=True)
class Claim:
    job: Job  # As it was before the claim.
    token: uuid.UUID

    def finish(self, again_in: timedelta | None, failures: int = 0) -> None:
        with transaction.atomic():
            row, now = Job.objects.filter(id=self.job.id, lease=self.token), clock.now()
            if row.select_for_update().values_list("requests").first() != (self.job.requests,):
                again_in = timedelta()
            if again_in is None:
                row.delete()
            else:
                due_at = now + again_in
                row.update(lease=None, lease_expires_at=now, due_at=due_at, failures=failures)

    def fail(self) -> None:
        failures = self.job.failures + 1
        self.finish(timedelta(seconds=min(2 ** min(failures, 16), _LONGEST_BACKOFF)), failures)


def add_missing(duty: Duty) -> None:
    if subjects := {str(subject) for subject in duty.subjects()}:
        subjects -= set(Job.objects.filter(kind=duty.kind).values_list("subject", flat=True))
        missing = [Job(kind=duty.kind, subject=subject) for subject in subjects]
        Job.objects.bulk_create(missing, ignore_conflicts=True)


def claim_due(room: dict[str, int]) -> list[Claim]:
    """Take, with a conditional update, as many due jobs of each kind as there is room for."""
    now, claims = clock.now(), []
    is_due = Q(due_at__lte=now, lease_expires_at__lte=now) | clock.lease_is_ahead(DURATION)
    room = {kind: count for kind, count in room.items() if count > 0}
    for job in Job.objects.filter(is_due, kind__in=list(room)).order_by("due_at"):
        claim, free = Claim(job, uuid.uuid4()), Job.objects.filter(is_due, id=job.id)
        if room[job.kind] and free.update(
            lease=claim.token, lease_expires_at=now + DURATION, due_at=min(job.due_at, now)
        ):
            room[job.kind] -= 1
            claims.append(claim)
    return claims


def extend(claims: Collection[Claim], by: timedelta = DURATION) -> None:
    if claims:
        held = Job.objects.filter(lease__in=[claim.token for claim in claims])
        held.update(lease_expires_at=clock.now() + by)
