"""Runs background jobs in the test's own thread and transaction."""

from syncapp.tasks import claims
from syncapp.tasks.jobs import JOB_KINDS


def run_due_jobs(*kinds):
    """Run once each job of these kinds that is due, and return their subjects."""
    job_kinds = {job_kind.kind: job_kind for job_kind in JOB_KINDS if job_kind.kind in kinds}
    assert set(job_kinds) == set(kinds)
    for job_kind in job_kinds.values():
        claims.add_missing(job_kind)
    due = claims.claim_due(dict.fromkeys(kinds, 1000))
    for claim in due:
        claim.finish(job_kinds[claim.job.kind].run(claim.job.subject))
    return [claim.job.subject for claim in due]
