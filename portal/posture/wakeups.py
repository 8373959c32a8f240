"""Asking workers to check a cluster."""

from portal.fleet.models import Cluster
from portal.jobs.queue import request_job
from portal.posture.models import Posture

CHECK_JOB = "posture"


def cluster_changed(cluster: Cluster, *, moved: bool) -> None:
    """For a commit. What was seen at another address says nothing about this one."""
    if moved:
        Posture.objects.filter(cluster=cluster).delete()
    request_job(CHECK_JOB, cluster.id)
