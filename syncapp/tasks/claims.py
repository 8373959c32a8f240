"""Taking a job, keeping it and giving it back."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, starmap

from django.db import transaction
from django.db.models import Q

from portal import clock
from portal.jobs.models import Job
from syncapp.tasks.job_kind import JobKind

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


def add_missing(duty: JobKind) -> None:
    if subjects := {str(subject) for subject in duty.subjects()}:
        subjects -= set(Job.objects.filter(kind=duty.kind).values_list("subject", flat=True))
        missing = [Job(kind=duty.kind, subject=subject) for subject in subjects]
        Job.objects.bulk_create(missing, ignore_conflicts=True)


def _is_due(overdue: timedelta = timedelta()) -> Q:
    then = clock.now() - overdue
    return Q(due_at__lte=then, lease_expires_at__lte=then) | clock.lease_is_ahead(DURATION)


def due_jobs(kinds: Collection[str], overdue: timedelta = timedelta()) -> list[tuple[str, str]]:
    """Return their kinds and subjects, the longest overdue first."""
    due = Job.objects.filter(_is_due(overdue), kind__in=kinds).order_by("due_at")
    return list(due.values_list("kind", "subject"))


def claim_if_due(kind: str, subject: str) -> Claim | None:
    """Take a job with a conditional update, which one of several workers wins."""
    due, now = Job.objects.filter(_is_due(), kind=kind, subject=subject), clock.now()
    if (job := due.first()) is None:
        return None
    token, expires_at = uuid.uuid4(), now + DURATION
    won = due.update(lease=token, lease_expires_at=expires_at, due_at=min(job.due_at, now))
    return Claim(job, token) if won else None


def claim_due(room: dict[str, int]) -> list[Claim]:
    """Take as many due jobs of each kind as there is room for."""
    claims = (filter(None, starmap(claim_if_due, due_jobs([kind]))) for kind in room)
    return [
        c
        for some, most in zip(claims, room.values(), strict=True)
        for c in islice(some, max(most, 0))
    ]


def next_due(kind: str, subject: str) -> datetime | None:
    job = Job.objects.filter(kind=kind, subject=subject, lease=None)
    return job.values_list("due_at", flat=True).first()


def extend(claims: Collection[Claim], by: timedelta = DURATION) -> None:
    if claims:
        held = Job.objects.filter(lease__in=[claim.token for claim in claims])
        held.update(lease_expires_at=clock.now() + by)
