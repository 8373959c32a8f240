import uuid

from django.db import models

from portal import clock
from portal.accounts.models import User
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.fleet.models import Credential
from portal.notifications.results import EXPLANATIONS
from portal.tenants.models import Tenant


class Channel(models.Model):
    """Somewhere to send to. One with no tenant is the installation's, and hears of all tenants."""

    class Kind(models.TextChoices):
        EMAIL = "email", "E-mail address"
        SLACK = "slack", "Slack-compatible webhook"
        WEBHOOK = "webhook", "Signed webhook"

    class State(models.TextChoices):
        ENABLED = "enabled"
        DISABLED = "disabled"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, related_name="channels")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=16, choices=Kind)
    topics = models.JSONField(default=list)
    state = models.CharField(max_length=16, choices=State, default=State.ENABLED)
    destination = models.CharField(max_length=254)  # The e-mail address, or only the URL's host.
    url = models.OneToOneField(Credential, models.PROTECT, null=True, related_name="+")
    signing_key = models.OneToOneField(Credential, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return self.name

    @property
    def tenant_name(self) -> str:
        return self.tenant.name if self.tenant else ""

    @property
    def ref(self) -> Ref:
        return Ref("Channel", str(self.id), self.tenant_name)

    @property
    def is_enabled(self) -> bool:
        return self.state == self.State.ENABLED


class AllowedNetwork(models.Model):
    """A private range that webhooks may reach."""

    network = models.CharField(max_length=49, unique=True)

    def __str__(self) -> str:
        return self.network


class Preference(models.Model):
    """Topics that a person has turned off, so that a new topic starts on."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    muted = models.JSONField(default=list)

    def __str__(self) -> str:
        return ", ".join(self.muted)


class Message(models.Model):
    """One notice for one channel or person: a row of the outbox, and then of the log."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        WITHDRAWN = "withdrawn"  # It was no longer true when its turn came.

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="messages")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(default=clock.now, db_index=True)

    type = models.CharField(max_length=40)
    title = models.TextField()
    facts = models.JSONField(default=list)  # Pairs of a label and a value.
    path = models.TextField()
    data = models.JSONField(default=dict)
    places = models.JSONField(default=list)  # All the incidents that it tells of, until it is sent.

    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    due_at = models.DateTimeField(null=True)  # Set only while it is pending.
    failures = models.PositiveIntegerField(default=0)  # Since it was last queued.
    attempts = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["state", "due_at"], name="messages_by_state"),
            models.Index(fields=["channel", "created_at"], name="messages_by_channel"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def ref(self) -> Ref:
        return Ref("Notification", str(self.id), self.channel.tenant_name if self.channel else "")

    @property
    def history(self) -> list[Json]:
        return [a | {"explanation": EXPLANATIONS[a["result"]]} for a in self.attempts]


class Cursor(models.Model):
    """One row: the last audit event that has been turned into messages."""

    sequence = models.BigIntegerField()

    def __str__(self) -> str:
        return f"at {self.sequence}"


class Incident(models.Model):
    """Something wrong in a cluster, kept for a while after it ends in case it comes back."""

    cluster = models.CharField(max_length=253)
    cause = models.CharField(max_length=32)
    tenant = models.CharField(max_length=253, blank=True)
    mapping = models.CharField(max_length=253, blank=True)  # Empty if the cluster is at fault.

    deliveries = models.PositiveIntegerField(default=0)
    began_at = models.DateTimeField()
    confirmed = models.BooleanField(default=False)  # It has lasted long enough to tell.
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "cause", "tenant", "mapping"], name="one_incident"
            )
        ]

    def __str__(self) -> str:
        return f"{self.cause} in {self.cluster}"


class Briefing(models.Model):
    """The incidents of one topic that a channel or person has been told of."""

    recipient = models.UUIDField()
    topic = models.CharField(max_length=16)
    places = models.JSONField(default=list)
    told_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["topic", "recipient"], name="one_briefing")]

    def __str__(self) -> str:
        return self.topic


class Reminder(models.Model):
    """A warning that has been given about one credential."""

    key = models.CharField(max_length=100, primary_key=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key
