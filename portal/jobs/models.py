from django.db import models

from portal import clock


class Job(models.Model):
    """One kind of background work on one subject: when it is due, and which worker has it."""

    kind = models.CharField(max_length=40)
    subject = models.CharField(max_length=255, blank=True)

    due_at = models.DateTimeField(default=clock.now)
    requests = models.BigIntegerField(default=0)  # Counts them, so that a running job notices one.
    failures = models.PositiveIntegerField(default=0)
    lease = models.UUIDField(null=True)
    lease_expires_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "subject"], name="one_job")]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}".strip()


class Heartbeat(models.Model):
    """One for each worker process, while it runs."""

    worker = models.CharField(primary_key=True, max_length=255)
    seen_at = models.DateTimeField()  # By the database's clock.
    own_time = models.DateTimeField()  # The same moment, by the worker's.
    queues = models.JSONField(null=True)  # Null if it takes all of them.

    def __str__(self) -> str:
        return self.worker
