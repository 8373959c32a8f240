from uuid import UUID

from portal.jobs.queue import request_job

SURVEY_JOB = "inventory.survey"
ADOPTION_JOB = "inventory.adoption"


def request_survey(cluster_id: UUID) -> None:
    request_job(SURVEY_JOB, cluster_id)
