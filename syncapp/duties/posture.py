from collections.abc import Iterable
from uuid import UUID

from portal.fleet.models import Cluster
from portal.posture.wakeups import CHECK_JOB
from syncapp.jobs.duty import Duty
from syncapp.posture.checking import check_cluster


def _in_service() -> Iterable[UUID]:
    return Cluster.objects.exclude(credential=None).values_list("id", flat=True)


DUTIES = [Duty(CHECK_JOB, check_cluster, _in_service, at_once=4)]
