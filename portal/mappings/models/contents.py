"""The one record of what each Secret may hold."""

from typing import Any, ClassVar, Self

from django.db import models
from django.db.models import F, Func, TextField, Value

from portal.fleet.models import Backend, Cluster
from portal.mappings.models.deliveries import Delivery
from portal.mappings.references import LATEST, WHOLE
from portal.records import Dated, DatedQuerySet, Row


class ReferenceSet(models.Model):
    """Backend keys that arrive together. Every Secret that gets the same ones shares the set."""

    digest = models.CharField(primary_key=True, max_length=64)

    def __str__(self) -> str:
        return self.digest


class KeyReference(models.Model):
    reference_set = models.ForeignKey(ReferenceSet, models.PROTECT, related_name="keys")
    pattern = models.TextField()  # The key, with ${cluster} and ${namespace} left in.
    prefix = models.TextField(db_index=True)  # What comes before a variable or a find's `*`.
    parts = models.JSONField()  # Pairs of a field and a version.

    def __str__(self) -> str:
        return self.pattern


class Fate(models.TextChoices):
    """Why a Secret no longer holds something."""

    REPLACED = "replaced"
    DELETED = "deleted"
    NEVER_WRITTEN = "never-written"
    ATTESTED = "attested"


class ContentQuerySet(DatedQuerySet[Row]):
    def present(self) -> Self:
        """Select what a Secret may hold now, whether delivered or as a retained copy."""
        return self.filter(gone_at=None)


class SecretContent(Dated):
    """Keys that one change allowed into one Secret.

    A row opens at the commit. `ended_by` is the change that dropped its keys, and `valid_to` the
    time at which the cluster confirmed that change. The Secret may hold them until `gone_at`.
    """

    cluster = models.ForeignKey(Cluster, models.PROTECT, db_index=False, related_name="+")
    namespace = models.CharField(max_length=63)
    secret_name = models.CharField(max_length=253)
    delivery = models.ForeignKey(Delivery, models.PROTECT, related_name="contents")
    backend = models.ForeignKey(Backend, models.PROTECT, related_name="contents")
    key_space = models.TextField()
    references = models.ForeignKey(ReferenceSet, models.PROTECT, related_name="contents")

    retained_copy = models.BooleanField(default=False)  # Past `valid_to`, and not gone.
    gone_at = models.DateTimeField(null=True)
    fate = models.CharField(max_length=16, choices=Fate, blank=True)
    attested_by = models.CharField(max_length=150, blank=True)

    objects: ClassVar[models.Manager[Any]] = ContentQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "secret_name", "namespace"], name="contents_by_secret"),
            models.Index(
                fields=["id"], condition=models.Q(retained_copy=True), name="retained_contents"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.secret_name}"

    @property
    def secret(self) -> tuple[object, str, str]:
        return self.cluster_id, self.namespace, self.secret_name


class _ExposureManager(models.Manager[Any]):
    def get_queryset(self) -> Any:
        key: Any = F("pattern")
        for variable, column in (("${cluster}", "cluster__name"), ("${namespace}", "namespace")):
            key = Func(key, Value(variable), column, function="REPLACE", output_field=TextField())
        joined = {name: F(f"references__keys__{name}") for name in ("pattern", "prefix", "parts")}
        # The filter makes it an inner join, which a database may start from either side.
        rows = super().get_queryset().annotate(**joined).filter(pattern__isnull=False)
        return rows.annotate(key=key)


class Exposure(SecretContent):
    """One backend key in one Secret: a SecretContent, read as one row for each of its keys."""

    # The manager adds these.
    key: str
    pattern: str
    parts: list[list[str]]

    objects: ClassVar[Any] = _ExposureManager.from_queryset(ContentQuerySet)()

    class Meta:
        proxy = True

    def __str__(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Exposure) and (self.pk, self.pattern) == (other.pk, other.pattern)

    def __hash__(self) -> int:
        return hash((self.pk, self.pattern))

    @property
    def fields(self) -> list[str]:
        return sorted({field for field, _ in self.parts})

    @property
    def versions(self) -> list[str]:
        return sorted({version for _, version in self.parts})

    @property
    def is_released(self) -> bool:
        """Its ExternalSecret was left running, so this copy is still refreshed."""
        removal = self.delivery.removal
        is_last = self.secret_name == self.delivery.secret_name
        return self.retained_copy and is_last and removal is not None and removal.releases

    @property
    def is_narrowed(self) -> bool:
        return self.parts != [[WHOLE, LATEST]]


class LegacyExposure(Dated):
    """What 0.2.0 stored. It has been copied into SecretContent, and history is never deleted."""

    delivery = models.ForeignKey(Delivery, models.PROTECT, related_name="+")
    backend = models.ForeignKey(Backend, models.PROTECT, related_name="+")
    key_space = models.TextField()
    key = models.TextField(db_index=True)
    secret_name = models.CharField(max_length=253)
    retained_copy = models.BooleanField(default=False)

    class Meta:
        db_table = "mappings_exposure"
        indexes = [
            models.Index(
                fields=["id"], condition=models.Q(retained_copy=True), name="retained_copies"
            )
        ]

    def __str__(self) -> str:
        return self.key
