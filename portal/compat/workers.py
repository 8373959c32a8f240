"""0.2.0's two schedulers and its writer, over the runner and the engine."""

from collections.abc import Iterable

from portal import clock
from portal.mappings.models import HeldObject
from syncapp.engine.external_secrets.writing import ExternalSecretWriter
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.kube.external_secrets import ExternalSecrets
from syncapp.tasks.job_kind import JobKind
from syncapp.tasks.jobs import JOB_KINDS
from syncapp.tasks.runner import Runner


class Dispatcher(Runner):
    def __init__(self) -> None:
        super().__init__([], runs_passes=True)


class JobRunner(Runner):
    def __init__(self, duties: Iterable[JobKind]) -> None:
        super().__init__(duties, runs_passes=False)


class Writer(ExternalSecretWriter):
    def __init__(self, api: ExternalSecrets, situation: ClusterSnapshot) -> None:
        super().__init__(api, situation, clock.now)

    async def delete_held(self, held_objects: Iterable[HeldObject]) -> None:
        await self.delete_strays({h.uid: h.removal.keeps_secret for h in held_objects if h.removal})


def _starting(*starts: str) -> list[JobKind]:
    return [job_kind for job_kind in JOB_KINDS if job_kind.kind.startswith(starts)]


ACCOUNTS_JOBS = _starting("expire-access")
CATALOGUE_JOBS = _starting("catalogue.")
CHANGES_JOBS = _starting("expire-changes")
EVIDENCE_JOBS = _starting("audit-", "evidence-")
INVENTORY_JOBS = _starting("inventory.")
NOTIFICATIONS_JOBS = _starting("follow-", "watch-", "send-")
OPERATIONS_JOBS = _starting("count-")
POSTURE_JOBS = _starting("posture")
