import uuid

from django.db import models
from django.utils import timezone

from portal import clock
from portal.accounts.models import User
from portal.documents.fields import Ref


class Verification(models.Model):
    """One row: what a worker found when it last followed the whole chain."""

    checked_at = models.DateTimeField()
    next_due_at = models.DateTimeField()
    sequence = models.BigIntegerField()  # The last event that held.
    fault = models.TextField(blank=True)
    is_announced = models.BooleanField(default=False)  # The fault has its `audit.broken`.

    def __str__(self) -> str:
        return self.state

    @property
    def state(self) -> str:
        if self.pk is None:
            return "unchecked"
        if self.fault:
            return "broken"
        is_overdue = clock.now() - self.next_due_at > self.next_due_at - self.checked_at
        return "stale" if is_overdue or clock.is_ahead(self.checked_at) else "intact"


class Pack(models.Model):
    """A zip of all reports. It is kept in the database, which every web process can reach."""

    class State(models.TextChoices):
        PENDING = "pending"
        READY = "ready"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    requester = models.ForeignKey(User, models.PROTECT, related_name="packs")
    token_id = models.CharField(max_length=36, blank=True)
    parameters = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    attempt = models.PositiveIntegerField(default=0)
    progress = models.PositiveIntegerField(default=0)  # Per cent.
    problem = models.TextField(blank=True)  # Why it failed, or what is wrong with the log in it.
    tenants = models.JSONField(null=True)  # Whose rows it holds. Null is the whole installation.
    size = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"evidence-{self.created_at:%Y%m%d}-{self.id.hex[:8]}.zip"

    @property
    def ref(self) -> Ref:
        return Ref("EvidencePack", str(self.id))


class PackPart(models.Model):
    pack = models.ForeignKey(Pack, models.CASCADE, related_name="parts")
    attempt = models.PositiveIntegerField()  # A worker that has lost its lease may still write.
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"part of {self.pack_id}"
