"""Runs background jobs in the test's own thread and transaction."""

from syncapp.duties import DUTIES
from syncapp.jobs import claims


def run_due_jobs(*kinds):
    """Run once each job of these kinds that is due, and return their subjects."""
    duties = {duty.kind: duty for duty in DUTIES if duty.kind in kinds}
    assert set(duties) == set(kinds)
    for duty in duties.values():
        claims.add_missing(duty)
    due = claims.claim_due(dict.fromkeys(kinds, 1000))
    for claim in due:
        claim.finish(duties[claim.job.kind].run(claim.job.subject))
    return [claim.job.subject for claim in due]
