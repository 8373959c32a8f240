"""From a user to an actor, and from an actor to the tenants that they may see."""

from dataclasses import replace
from datetime import datetime

from django.db.models import QuerySet

from portal.accounts.models import InstallationRole, User
from portal.actors import Actor, roles_from
from portal.manifests.screening import storable
from portal.refusals import NotFound
from portal.tenants.models import Membership, Tenant


def actor_for(user: User, visitor: Actor | None = None, *, token_id: str = "") -> Actor:
    """Identify a visitor, who carries the request's address and id, as a user."""
    known = replace(
        visitor or Actor("anonymous"),
        type="person",
        id=user.id,
        name=user.username,
        token_id=token_id,
    )
    return with_current_roles(known)


def with_current_roles(actor: Actor) -> Actor:
    if not actor.id:
        return actor
    held = {"user_id": actor.id, "user__is_active": True}
    roles = InstallationRole.objects.current().filter(**held).values_list("role", flat=True)
    memberships = Membership.objects.current().filter(**held).values_list("tenant__name", "role")
    return replace(actor, installation_roles=frozenset(roles), tenant_roles=dict(memberships))


def tenants_for(actor: Actor) -> QuerySet[Tenant]:
    tenants = Tenant.objects.live().order_by("name")
    return tenants if actor.reads_everything else tenants.filter(name__in=list(actor.tenant_roles))


def tenant_named(actor: Actor, name: str) -> Tenant:
    if tenant := tenants_for(actor).filter(name=storable(name)).first():
        return tenant
    raise NotFound("tenant")


def approvers_since(tenant: Tenant, time: datetime) -> QuerySet[User]:
    """Return the users who may approve for a tenant now, and already could at that time."""
    memberships = Membership.objects.filter(tenant=tenant, role__in=roles_from("approver"))
    users = User.objects.filter(is_active=True, id__in=memberships.current().values("user_id"))
    return users.filter(id__in=memberships.as_of(time).values("user_id")).order_by("username")
