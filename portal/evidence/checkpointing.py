"""The scheduled check of the whole log, which ends in a signed checkpoint or in an alarm."""

from dataclasses import asdict
from datetime import timedelta

from portal import clock
from portal.actors import WORKER, Actor
from portal.audit import log
from portal.audit.chain import TIME_FORMAT
from portal.audit.queries import require_log_reader
from portal.documents.fields import Ref
from portal.evidence.live_chain import LiveChain, Stored
from portal.evidence.models import Verification
from portal.evidence.proof.checkpoints import ACTION, Checkpoint
from portal.evidence.proof.walk import Fault
from portal.jobs.queue import request_job
from portal.refusals import Forbidden

JOB = "audit-verification"
INTERVAL = timedelta(minutes=10)
_REST_PER_WORK = 20  # However long the log gets, checking it takes a twentieth of one thread.
_LOG = Ref("AuditLog", "events")


def last_verification(actor: Actor) -> Verification:
    require_log_reader(actor)
    return Verification.objects.first() or Verification(sequence=0)


def request_verification(actor: Actor) -> None:
    with log.attempt(actor, "audit.verify", _LOG) as entry, log.writing():
        if not actor.reads_everything:
            raise Forbidden("Only auditors and platform admins may have the log verified.")
        log.record(actor, entry)
        request_job(JOB)


def verify_log() -> timedelta:
    """Return how soon to do it again."""
    started, chain, checkpoint = clock.now(), LiveChain(), None
    last = _read_on(chain)
    with log.writing():
        chain.catch_up()
        last = _read_on(chain) or last
        # An idle portal's last event is a checkpoint already.
        if not chain.walk.fault and last and last.content and last.content["action"] != ACTION:
            time = clock.now().strftime(TIME_FORMAT)
            unsigned = Checkpoint(chain.installation, last.sequence, last.hash, time)
            checkpoint = unsigned.signed_by(chain.keyring.signing)
            log.record(WORKER, log.Entry(ACTION, _LOG, detail=asdict(checkpoint)))
        now, fault = clock.now(), chain.walk.fault
        again_in = max(INTERVAL, (now - started) * _REST_PER_WORK)
        found = {
            "checked_at": now,
            "next_due_at": now + again_in,
            "sequence": fault.sequence - 1 if fault else chain.walk.sequence,
            "fault": fault.message if fault else "",
        }
        Verification.objects.update_or_create(
            id=1, defaults=found if fault else found | {"is_announced": False}
        )
    if checkpoint:
        chain.keep_copy(checkpoint)
    if fault:
        _announce(fault)  # On its own, since a broken log may take no more events.
    return again_in


def _read_on(chain: LiveChain) -> Stored | None:
    last = None
    for event in chain.events():
        last = event
    return last


def _announce(fault: Fault) -> None:
    with log.writing():
        if Verification.objects.filter(is_announced=False).update(is_announced=True):
            entry = log.Entry("audit.broken", _LOG, reason=fault.message, detail=asdict(fault))
            log.record(WORKER, entry)
