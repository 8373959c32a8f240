from uuid import UUID

from portal.jobs.queue import request_job

SURVEY, ADOPTION = "inventory.survey", "inventory.adoption"


def request_survey(cluster_id: UUID) -> None:
    request_job(SURVEY, cluster_id)
