import uuid
from typing import Self, TypeVar

from django.db import models
from django.utils import timezone

from portal.accounts.models import User
from portal.changes.models import Change
from portal.documents.fields import Ref
from portal.fleet.models import Cluster
from portal.tenants.models import Tenant

Row = TypeVar("Row", bound=models.Model)
PRESENT = models.Q(ended_at=None)


class Survey(models.Model):
    """The last look at what a cluster holds besides the portal's own objects."""

    cluster = models.OneToOneField(Cluster, models.PROTECT, primary_key=True, related_name="survey")
    observed_at = models.DateTimeField(null=True)
    error = models.CharField(max_length=32, blank=True)
    unreadable = models.JSONField(default=list)  # Kinds of which the token may not list all.

    def __str__(self) -> str:
        return f"Survey of {self.cluster}"


class UnmanagedQuerySet(models.QuerySet[Row]):
    def present(self) -> Self:
        return self.filter(PRESENT)


class Unmanaged(models.Model):
    """An object that the portal does not own, from when it was first seen until it left."""

    class Ending(models.TextChoices):
        DELETED = "deleted"
        ADOPTED = "adopted"
        OUT_OF_SIGHT = "out-of-sight"  # Its cluster or namespace is no longer registered.

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=253)
    uid = models.CharField(max_length=64)
    tracked_by = models.CharField(max_length=64, blank=True)

    first_seen_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    ending = models.CharField(max_length=16, choices=Ending, blank=True)

    objects = UnmanagedQuerySet.as_manager()

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "uid"], condition=PRESENT, name="one_present_%(class)s"
            )
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class UnmanagedSecret(Unmanaged):
    """An ExternalSecret, as references only: no template, label or text of ESO's is kept."""

    secret_name = models.CharField(max_length=253)
    # Each has `kind` and `store`, `key` as the object spells it, and `find` if that is a path.
    references = models.JSONField(default=list)
    traits = models.JSONField(default=list)  # Codes of the findings that the object alone decides.
    state = models.CharField(max_length=16)
    cause = models.CharField(max_length=32, blank=True)
    detail = models.TextField(blank=True)
    generators = models.JSONField(null=True)  # Their kinds.

    @property
    def path(self) -> str:
        return f"{self.cluster.name}/{self}"


class UnmanagedStore(Unmanaged):
    """A SecretStore, or without a namespace a ClusterSecretStore. Its `auth` is not kept."""

    provider = models.CharField(max_length=64)
    address = models.JSONField(default=dict)  # What decides which secret a key names.
    health = models.CharField(max_length=16)
    traits = models.JSONField(default=list)

    @property
    def kind(self) -> str:
        return "SecretStore" if self.namespace else "ClusterSecretStore"


class BulkAdoption(models.Model):
    """A platform admin's request to adopt everything, as an Adoption or more for each tenant."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    left_out = models.JSONField(default=list)  # The reasons of those that are in no Adoption.
    created_at = models.DateTimeField(default=timezone.now)
    confirmed_at = models.DateTimeField(null=True)
    # Given with the confirmation, in place of those of the request.
    reason = models.TextField(blank=True)
    ticket = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.id)

    @property
    def ref(self) -> Ref:
        return Ref("Adoption", str(self.id))


class Adoption(models.Model):
    """A person's request that a worker read some objects, and propose them in that one's name."""

    class State(models.TextChoices):
        READING = "reading"
        PLANNED = "planned"  # A dry run, whose author has not confirmed it.
        PROPOSED = "proposed"
        REFUSED = "refused"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="adoptions")
    author = models.ForeignKey(User, models.PROTECT, related_name="adoptions")
    origin = models.JSONField(default=dict)  # The request's token, address and id.
    backend = models.CharField(max_length=253, blank=True)  # If not chosen, the stores tell.
    confirms_tracked = models.BooleanField(default=False)
    whole_environments = models.BooleanField(default=False)
    bulk = models.ForeignKey(BulkAdoption, models.PROTECT, null=True, related_name="adoptions")
    dry_run = models.BooleanField(default=False)
    reason = models.TextField(blank=True)
    ticket = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=16, choices=State, default=State.READING)
    outcome = models.TextField(blank=True)
    draft = models.JSONField(default=dict)  # The content of the change that a dry run planned.
    change = models.ForeignKey(Change, models.PROTECT, null=True, related_name="adoptions")

    # `progress_of` adds these.
    taken: int
    left_out: int

    def __str__(self) -> str:
        return str(self.id)

    @property
    def ref(self) -> Ref:
        return Ref("Adoption", str(self.id), self.tenant.name)


class AdoptionItem(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"
        READ = "read"
        PROPOSED = "proposed"
        REFUSED = "refused"

    adoption = models.ForeignKey(Adoption, models.PROTECT, related_name="items")
    subject = models.ForeignKey(UnmanagedSecret, models.PROTECT, related_name="adoption_items")
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    mapping = models.CharField(max_length=253, blank=True)
    problems = models.JSONField(default=list)  # Why it is refused, in the portal's own words.

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.subject)
