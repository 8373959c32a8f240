"""Audited actions on a cluster's posture."""

from portal.actors import Actor
from portal.audit import log
from portal.documents.fields import Ref
from portal.jobs.queue import request_job
from portal.posture.queries import cluster_named
from portal.posture.wakeups import CHECK_JOB
from portal.tenants.access import with_current_roles
from portal.workloads.models import JOB as WORKLOADS_JOB


def request_check(actor: Actor, name: str) -> None:
    with log.attempt(actor, "cluster.check", Ref("Cluster", name)) as entry, log.writing():
        actor = with_current_roles(actor)
        actor.require_platform_admin()
        cluster = cluster_named(actor, name)
        request_job(CHECK_JOB, cluster.id)
        request_job(WORKLOADS_JOB, cluster.id)  # Its role may just have been applied.
        log.record(actor, entry)
