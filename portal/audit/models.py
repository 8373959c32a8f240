import json
from functools import cached_property

from django.db import models

from portal.documents.canonical import Json


class ChainHead(models.Model):
    """The single row that a transaction locks to append."""

    sequence = models.BigIntegerField()
    hash = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"head at {self.sequence}"


class AuditEvent(models.Model):
    """`body` is the event. The other columns only index it, and none is a foreign key."""

    sequence = models.BigIntegerField(primary_key=True)
    body = models.TextField()
    hash = models.CharField(max_length=64)

    time = models.DateTimeField()
    actor_name = models.TextField()
    source_address = models.TextField()
    tenant = models.TextField()
    action = models.TextField()
    outcome = models.TextField()
    object_kind = models.TextField()
    object_name = models.TextField()
    change_id = models.UUIDField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["time"], name="audit_by_time"),
            models.Index(fields=["tenant", "sequence"], name="audit_by_tenant"),
            models.Index(fields=["action", "sequence"], name="audit_by_action"),
            models.Index(fields=["actor_name", "sequence"], name="audit_by_actor"),
            models.Index(fields=["object_name", "sequence"], name="audit_by_object"),
            models.Index(fields=["outcome", "sequence"], name="audit_by_outcome"),
            models.Index(fields=["change_id"], name="audit_by_change"),
        ]

    def __str__(self) -> str:
        return f"{self.sequence} {self.action}"

    @cached_property
    def content(self) -> Json:
        content: Json = json.loads(self.body)
        return content


class FailureCount(models.Model):
    """Strangers' failures of the last minute that have no event of their own yet."""

    since = models.DateTimeField()
    action = models.TextField()
    object_name = models.TextField(blank=True)
    source_address = models.TextField(null=True)  # noqa: DJ001 - Null is all past the limit.
    repeats = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.repeats} more of {self.action}"


class RefusalCount(models.Model):
    """One refusal of a known caller in the last minute, and how often it has come again."""

    since = models.DateTimeField()
    caller = models.TextField()
    key = models.CharField(max_length=64)
    event = models.TextField()  # What the summary is made from.
    repeats = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.repeats} more of {self.caller}"
