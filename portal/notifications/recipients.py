"""Who hears of a topic, and of whose things."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.conf import settings
from django.db.models import F, Q

from portal.accounts.models import InstallationRole, User
from portal.actors import PLATFORM_ADMIN
from portal.notifications.models import Channel, Preference
from portal.notifications.topics import TOPICS
from portal.tenants.models import Membership


@dataclass(frozen=True)
class Recipient:
    id: uuid.UUID
    channel: Channel | None = None
    user: User | None = None
    tenants: frozenset[str] | None = None  # None for everything, the installation's own included.

    @classmethod
    def of_channel(cls, channel: Channel) -> "Recipient":
        tenants = frozenset([channel.tenant_name]) if channel.tenant_id else None
        return cls(channel.id, channel=channel, tenants=tenants)

    def hears_of(self, tenant: str) -> bool:
        return self.tenants is None or tenant in self.tenants


def can_mail() -> bool:
    return bool(settings.EMAIL_HOST)


def channels(topic: str, tenant: str | None = None) -> list[Recipient]:
    """Return a topic's channels: all, or those that hear of one tenant ("" for no tenant)."""
    # A removed tenant's channels go a moment later, and must not hear of a namesake meanwhile.
    is_of_present_tenant = Q(tenant=None) | Q(created_at__gte=F("tenant__since"))
    enabled = Channel.objects.filter(is_of_present_tenant, state=Channel.State.ENABLED)
    if not can_mail():
        enabled = enabled.exclude(kind=Channel.Kind.EMAIL)
    found = enabled.select_related("tenant").defer("tenant__document")
    recipients = [Recipient.of_channel(channel) for channel in found if topic in channel.topics]
    return [r for r in recipients if tenant is None or r.hears_of(tenant)]


def people(topic: str, user_ids: Iterable[uuid.UUID | None]) -> list[Recipient]:
    """Return those of the users who can get the topic's mail and have not turned it off."""
    if not can_mail():
        return []
    ids = {user_id for user_id in user_ids if user_id}
    if TOPICS[topic].can_be_muted:
        ids -= {p.user_id for p in Preference.objects.filter(user__in=ids) if topic in p.muted}
    users = User.objects.filter(id__in=ids, is_active=True).exclude(email="")
    return [Recipient(user.id, user=user) for user in users]


def holders_of(roles: Collection[str]) -> set[uuid.UUID]:
    held = InstallationRole.objects.current().filter(role__in=roles)
    return set(held.values_list("user_id", flat=True))


def editors_of(tenant: str) -> set[uuid.UUID]:
    """Those who can change the tenant's mappings."""
    members = Membership.objects.current().filter(tenant__name=tenant).exclude(role="viewer")
    return set(members.values_list("user_id", flat=True))


def owned_tenants() -> dict[uuid.UUID, set[str]]:
    owned = defaultdict(set)
    memberships = Membership.objects.current().filter(role="owner")
    for user_id, tenant in memberships.values_list("user_id", "tenant__name"):
        owned[user_id].add(tenant)
    return dict(owned)


def operators(topic: str) -> list[Recipient]:
    """Return platform admins, who hear of everything, and owners, who hear of their tenants."""
    admins, owned = holders_of([PLATFORM_ADMIN]), owned_tenants()
    return [
        r if r.id in admins else Recipient(r.id, user=r.user, tenants=frozenset(owned[r.id]))
        for r in people(topic, [*admins, *owned])
    ]
