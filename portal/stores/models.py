import uuid

from django.db import models

from portal.documents.fields import Ref
from portal.fleet.models import Backend, Cluster
from portal.mappings.states import Cause
from portal.tenants.models import Tenant

STORE = "SecretStore"


class ManagedStore(models.Model):
    """One SecretStore or generator that the portal keeps in a namespace. No other is deleted.

    What it should hold is not stored: every pass works that out from the current documents.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="managed_stores")
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="managed_stores")
    backend = models.ForeignKey(Backend, models.PROTECT, null=True, related_name="managed_stores")
    kind = models.CharField(max_length=32, default=STORE)
    namespace = models.CharField(max_length=63)
    name = models.CharField(max_length=253)

    uid = models.CharField(max_length=64, blank=True)
    generation = models.BigIntegerField(default=0)  # The last at which the spec was as written.
    written_digest = models.CharField(max_length=64, blank=True)
    divergence = models.CharField(max_length=128, blank=True)  # Names one drift.
    repaired_at = models.DateTimeField(null=True)
    relapses = models.PositiveIntegerField(default=0)  # Repairs in a row that were soon undone.
    overwrite = models.CharField(max_length=128, blank=True)  # The `divergence` to write over.

    # Once it is in place, its health by ESO: ready, not-ready or unproven.
    state = models.CharField(max_length=16, default="pending")
    cause = models.CharField(max_length=32, blank=True)
    detail = models.TextField(blank=True)  # The portal's own words, never the cluster's.
    attempted = models.CharField(max_length=64, blank=True)  # What `attempts` were attempts at.
    attempts = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_store_name")
        ]
        indexes = [
            models.Index(
                fields=["cluster", "kind"], condition=~models.Q(kind=STORE), name="generators"
            )
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ref(self) -> Ref:
        return Ref(STORE if self.kind == STORE else "Generator", str(self), self.tenant.name)

    @property
    def awaits_overwrite(self) -> bool:
        return self.state == "blocked" and self.cause in (Cause.DRIFTED, Cause.DRIFT_RECURS)

    @property
    def shown_state(self) -> str:
        return "unreachable" if self.cluster.status.health == "unreachable" else self.state
