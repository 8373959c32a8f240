"""A tenant's machines. They read or propose, and never approve."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Prefetch, QuerySet

from portal.accounts import tokens
from portal.accounts.holdings import Origin
from portal.accounts.models import Token, User
from portal.accounts.safeguards import flag_widening, refuse_if_two_person
from portal.actors import Actor
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.fields import DNS_LABEL, Ref
from portal.documents.screening import storable
from portal.records import Authority, replace_dated
from portal.refusals import Conflict, Malformed, NotFound
from portal.tenants.access import tenant_named, with_current_roles
from portal.tenants.models import Membership, ServiceAccount, Tenant
from portal.tenants.roles import end_access
from portal.texts import accepted_text

ROLES = ("viewer", "editor")


def service_accounts_for(actor: Actor, tenant: str) -> QuerySet[ServiceAccount]:
    """Return those of a tenant, each with `user.current_tokens`."""
    current = Token.objects.current().select_related("issuer").order_by("-valid_from")
    return (
        ServiceAccount.objects.filter(tenant=tenant_named(actor, tenant), user__is_active=True)
        .select_related("user", "tenant")
        .prefetch_related(Prefetch("user__tokens", current, "current_tokens"))
        .order_by("name")
    )


def service_account_named(actor: Actor, tenant: str, name: str) -> ServiceAccount:
    if account := service_accounts_for(actor, tenant).filter(name=storable(name)).first():
        return account
    raise NotFound("service account")


@contextmanager
def _managing(actor: Actor, tenant: str, action: str) -> Iterator[tuple[Actor, Tenant, log.Entry]]:
    with log.attempt(actor, action) as entry, log.writing():
        actor = with_current_roles(actor)
        record = tenant_named(actor, tenant)
        entry.subject = record.ref
        actor.require_unless_admin("owner", tenant)
        yield actor, record, entry


def create(
    actor: Actor, tenant: str, name: str, *, role: str = "editor", description: str = ""
) -> ServiceAccount:
    with _managing(actor, tenant, "service-account.create") as (actor, record, entry):
        name = name.strip()
        if not re.fullmatch(DNS_LABEL, name):
            message = "Use up to 63 lower-case letters, digits and '-', with no '-' at either end."
            raise Malformed.value("name", message)
        entry.subject = Ref("ServiceAccount", name, tenant)
        # A removed one's row stays for its history, and serves the next that takes the name.
        user = User.objects.filter(username=f"{tenant}/{name}").first()
        if user and user.is_active:
            raise Conflict(f"The service account {name} exists already.", code="name-taken")
        user = user or User(username=f"{tenant}/{name}", is_service_account=True)
        user.is_active = True
        user.set_unusable_password()
        user.save()
        account, _ = ServiceAccount.objects.get_or_create(user=user, tenant=record, name=name)
        entry.after = _assign(account, role, description)
        _store_role(account, log.record(actor, entry))
    return account


def update(actor: Actor, tenant: str, name: str, *, role: str, description: str = "") -> None:
    with _managing(actor, tenant, "service-account.update") as (actor, _, entry):
        account = service_account_named(actor, tenant, name)
        entry.subject, entry.before = account.ref, _state(account)
        is_raised = (account.role, role) == ROLES
        entry.after = _assign(account, role, description)
        if entry.before != entry.after:
            _store_role(account, log.record(actor, entry))
        if is_raised:
            _guard(actor, account, f"Made the service account {account.user.username} an editor.")


def remove(actor: Actor, tenant: str, name: str) -> None:
    with _managing(actor, tenant, "service-account.remove") as (actor, _, entry):
        account = service_account_named(actor, tenant, name)
        entry.subject, entry.before = account.ref, _state(account)
        end_access([account.user_id], log.record(actor, entry))


def issue_token(
    actor: Actor,
    tenant: str,
    name: str,
    *,
    label: str = "",
    days: int | None = None,
    read_only: bool = False,
) -> tuple[Token, str]:
    """Return the token's row and its text. The actor is an author of whatever it proposes."""
    with _managing(actor, tenant, "token.create") as (actor, _, entry):
        account = service_account_named(actor, tenant, name)
        entry.subject = account.ref
        token = Token(user=account.user, label=label, read_only=read_only, issuer_id=actor.id)
        secret = tokens.issue(actor, entry, token, tokens.usual_days() if days is None else days)
        _guard(actor, account, f"Took a token of the service account {account.user.username}.")
    return token, secret


def require_may_empower(actor: Actor, tenant: str) -> None:
    """An owner gains nothing by a token. A platform admin from outside gains a tenant role."""
    if not actor.holds("owner", tenant):
        act = "issue a service account's token, or make it an editor"
        refuse_if_two_person(actor, "An owner of the tenant can.", act=act)


def _guard(actor: Actor, account: ServiceAccount, flag: str) -> None:
    require_may_empower(actor, account.tenant.name)
    if not actor.holds("owner", account.tenant.name):
        flag_widening(actor, account.ref, flag)


def _state(account: ServiceAccount) -> Json:
    return {"role": account.role, "description": account.description}


def _assign(account: ServiceAccount, role: str, description: str) -> Json:
    if role not in ROLES:
        message = "A service account is a viewer or an editor. It never approves."
        raise Malformed.value("role", message)
    account.role, account.description = role, accepted_text(description, "description", limit=500)
    account.save()
    return _state(account)


def _store_role(account: ServiceAccount, authority: Authority) -> None:
    held = Membership(
        tenant=account.tenant, user=account.user, role=account.role, origin=Origin.SERVICE_ACCOUNT
    )
    replace_dated(Membership.objects.filter(user=account.user), [held], ["role"], authority)
