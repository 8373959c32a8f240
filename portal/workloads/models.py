from datetime import timedelta
from typing import TypedDict

from django.conf import settings
from django.db import models

from portal.fleet.models import Cluster
from portal.mappings.models import Delivery

JOB = "workloads"


def listing_interval() -> timedelta:
    return timedelta(seconds=min(10 * settings.SYNC_INTERVAL, 3600))


class Workload(TypedDict):
    """How one object names one Secret. Nothing else of its spec is kept."""

    kind: str
    name: str
    keys: list[str]  # Those that it names,
    optional: list[str]  # and of them, those that it starts without.
    whole: bool  # It takes whatever keys there are.


class WorkloadList(models.Model):
    """A cluster has one while the portal may list its workloads."""

    cluster = models.OneToOneField(
        Cluster, models.PROTECT, primary_key=True, related_name="workload_list"
    )
    listed_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.listed_at)


class Usage(models.Model):
    """What was found of one delivery's Secret. Without a row, nothing is known."""

    delivery = models.OneToOneField(Delivery, models.PROTECT, related_name="usage")
    secret_name = models.CharField(max_length=253)  # The one that was looked for.
    workloads = models.JSONField()
    is_used = models.BooleanField()

    def __str__(self) -> str:
        return self.secret_name
