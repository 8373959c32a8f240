from collections.abc import Iterable

from portal.fleet.models import Cluster
from portal.inventory.wakeups import ADOPTION_JOB, SURVEY_JOB
from syncapp.inventory.drafting import draft
from syncapp.inventory.surveying import survey
from syncapp.jobs.duty import Duty


def _clusters() -> Iterable[object]:
    return Cluster.objects.live().values_list("id", flat=True)


DUTIES = [Duty(SURVEY_JOB, survey, _clusters, at_once=4), Duty(ADOPTION_JOB, draft, at_once=2)]
