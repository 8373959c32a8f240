from functools import cached_property

from django.db import models

from portal.accounts.models import User
from portal.fleet.models import Backend, Environment
from portal.manifests.platform import TenantDocument
from portal.records import Dated, Record


class Tenant(Record):
    kind = "Tenant"

    paused = models.BooleanField(default=False)

    @cached_property
    def parsed(self) -> TenantDocument:
        return TenantDocument.model_validate(self.document)


class Membership(Dated):
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=32)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "user"],
                condition=models.Q(valid_to=None),
                name="one_current_membership",
            )
        ]

    def __str__(self) -> str:
        return self.role


class NamespaceGrant(Dated):
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="namespace_grants")
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="namespace_grants")
    pattern = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.pattern


class KeyGrant(Dated):
    """One prefix, or one exact key. No environments means all of them."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="key_grants")
    backend = models.ForeignKey(Backend, models.PROTECT, related_name="key_grants")
    pattern = models.CharField(max_length=512)
    exact = models.BooleanField()
    environments = models.TextField(blank=True)  # Sorted names, joined by commas.
    shared = models.BooleanField()
    allow_find = models.BooleanField()

    def __str__(self) -> str:
        return self.pattern
