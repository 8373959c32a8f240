"""Asking workers to check a cluster."""

from portal.actors import Actor
from portal.audit import log
from portal.fleet.models import Cluster
from portal.jobs.queue import request_job
from portal.manifests.fields import Ref
from portal.posture.models import Posture
from portal.posture.queries import cluster_named
from portal.tenants.access import with_current_roles

JOB = "posture"


def cluster_changed(cluster: Cluster, *, moved: bool) -> None:
    """For a commit. What was seen at another address says nothing about this one."""
    if moved:
        Posture.objects.filter(cluster=cluster).delete()
    request_job(JOB, cluster.id)


def request_check(actor: Actor, name: str) -> None:
    with log.attempt(actor, "cluster.check", Ref("Cluster", name)) as entry, log.writing():
        actor = with_current_roles(actor)
        actor.require_platform_admin()
        request_job(JOB, cluster_named(actor, name).id)
        log.record(actor, entry)
