from datetime import timedelta
from functools import cached_property

from django.db import models

from portal import clock
from portal.fleet.models import Cluster
from portal.posture.facts import Facts

CHECK_INTERVAL = timedelta(minutes=30)


class PostureQuerySet(models.QuerySet["Posture"]):
    def expiring(self) -> "PostureQuerySet":
        """Clusters in service whose credential somebody has to replace soon."""
        return self.filter(cluster__credential__isnull=False, credential_warn_at__lte=clock.now())


class Posture(models.Model):
    """What the last check of a cluster found. Findings are drawn from it as they are read."""

    cluster = models.OneToOneField(
        Cluster, models.PROTECT, primary_key=True, related_name="posture"
    )
    tried_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=32, blank=True)  # Of the last try; see CLUSTER_ERRORS.
    checked_at = models.DateTimeField(null=True)  # The last try that gave facts.
    seen = models.JSONField(default=dict)

    credential_kind = models.CharField(max_length=16, blank=True)
    credential_expires_at = models.DateTimeField(null=True)
    credential_warn_at = models.DateTimeField(null=True)
    credential_renews = models.BooleanField(default=False)

    objects = PostureQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Posture of {self.cluster_id}"

    @cached_property
    def facts(self) -> Facts:
        return Facts.model_validate(self.seen)

    @property
    def is_current(self) -> bool:
        if self.error or self.checked_at is None:
            return False
        return not clock.has_lasted(self.checked_at, 3 * CHECK_INTERVAL)
