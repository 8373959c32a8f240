"""Audited actions on a cluster's posture."""

from portal.actors import Actor
from portal.audit import log
from portal.documents.fields import Ref
from portal.jobs.queue import request_job
from portal.posture.queries import cluster_named
from portal.posture.wakeups import CHECK_JOB
from portal.tenants.access import with_current_roles


def request_check(actor: Actor, name: str) -> None:
    with log.attempt(actor, "cluster.check", Ref("Cluster", name)) as entry, log.writing():
        actor = with_current_roles(actor)
        actor.require_platform_admin()
        request_job(CHECK_JOB, cluster_named(actor, name).id)
        log.record(actor, entry)
