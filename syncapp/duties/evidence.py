from datetime import timedelta

from portal.audit import log
from portal.evidence import checkpointing, packs
from portal.evidence.pack_building import build_pack
from syncapp.jobs.duty import Duty, always


def _keep_up(_: str) -> timedelta:
    log.summarise_failures()
    packs.delete_expired_packs()
    return log.ANONYMOUS_REPEATS


DUTIES = [
    Duty(checkpointing.JOB, lambda _: checkpointing.verify_log(), always),
    Duty(packs.JOB, build_pack),
    Duty("audit-upkeep", _keep_up, always),
]
