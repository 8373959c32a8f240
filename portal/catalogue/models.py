from django.db import models

from portal.fleet.models import Backend
from portal.mappings.models import Delivery


class Catalogue(models.Model):
    """One key space of a backend, and how the last attempt to list it went."""

    id = models.UUIDField(primary_key=True)
    backend = models.ForeignKey(Backend, models.PROTECT, related_name="catalogues")
    key_space = models.TextField()
    requested_at = models.DateTimeField(null=True)

    # Workers write these. The times are those at which a listing began.
    backend_revision = models.PositiveIntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    listed_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=32, blank=True)
    key_count = models.PositiveIntegerField(default=0)
    has_details = models.BooleanField(default=False)  # Versions cost a call for each key.

    def __str__(self) -> str:
        return self.key_space


class Entry(models.Model):
    """What a backend says about one key, short of its value."""

    catalogue = models.ForeignKey(Catalogue, models.CASCADE, related_name="entries", db_index=False)
    key = models.TextField()
    remote_id = models.CharField(max_length=64, blank=True)  # Where a mapping may name it by id.
    version = models.CharField(max_length=64, blank=True)
    # Differs whenever the value may, also after a deletion that starts the versions again.
    edition = models.CharField(max_length=128, blank=True)
    changed_at = models.DateTimeField(null=True)
    deleted = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True)
    fields = models.JSONField(null=True)
    seen_at = models.DateTimeField()
    described_at = models.DateTimeField(null=True)
    details_requested = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["catalogue", "key"], name="one_entry")]
        indexes = [
            models.Index(fields=["remote_id"], name="entries_by_remote_id"),
            models.Index(
                fields=["catalogue"],
                condition=models.Q(details_requested=True),
                name="entries_to_describe",
            ),
        ]

    def __str__(self) -> str:
        return self.key


class QueuedRefresh(models.Model):
    """A delivery that waits its turn, so that a rotation does not flood the backend."""

    delivery = models.OneToOneField(Delivery, models.CASCADE, related_name="queued_refresh")
    backend = models.ForeignKey(Backend, models.PROTECT, related_name="queued_refreshes")

    def __str__(self) -> str:
        return str(self.delivery)
