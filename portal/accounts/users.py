"""Adding users, setting their installation roles, and recording their sign-ins."""

import re
from collections.abc import Collection

from django.contrib.auth.tokens import default_token_generator
from django.db.models import Prefetch, QuerySet
from django.utils.http import urlsafe_base64_encode

from portal.accounts.holdings import Origin
from portal.accounts.models import InstallationRole, User, as_username
from portal.actors import INSTALLATION_ROLES, PLATFORM_ADMIN, Actor
from portal.audit import log
from portal.manifests.fields import USER_NAME, Ref
from portal.manifests.problems import Problem
from portal.records import Authority, replace_dated
from portal.refusals import Conflict, Forbidden, Malformed, NotFound


def users_for(actor: Actor) -> QuerySet[User]:
    """Return all users, each with `current_roles`."""
    if not actor.reads_everything:
        raise Forbidden("Only platform admins and auditors may list users.")
    roles = Prefetch("installation_roles", InstallationRole.objects.current(), "current_roles")
    return User.objects.prefetch_related(roles).order_by("username")


def user_named(actor: Actor, name: str) -> User:
    if user := users_for(actor).filter(username=as_username(name)).first():
        return user
    raise NotFound("user")


def add_user(actor: Actor, name: str, roles: Collection[str] = ()) -> User:
    with log.attempt(actor, "user.add") as entry, log.writing():
        actor.require_platform_admin()
        user = User(username=as_username(name))
        if not re.fullmatch(USER_NAME, user.username):
            message = "Use up to 150 letters, digits and - . _ @ +, a letter or digit first."
            raise Malformed(problems=[Problem("", "name", "invalid-value", message)])
        entry.subject, entry.after = user.ref, {"id": str(user.id), "roles": _known(roles)}
        if User.objects.filter(username=user.username).exists():
            raise Conflict(f"The user {user.username} exists already.", code="name-taken")
        user.set_unusable_password()
        user.save()
        _store_roles(user, roles, log.record(actor, entry))
    return user


def set_roles(actor: Actor, name: str, roles: Collection[str]) -> None:
    with log.attempt(actor, "user.set-roles") as entry, log.writing():
        actor.require_platform_admin()
        user = user_named(actor, name)
        current = InstallationRole.objects.current()
        held = sorted(current.filter(user=user).values_list("role", flat=True))
        entry.subject, entry.before, entry.after = (
            user.ref,
            {"roles": held},
            {"roles": _known(roles)},
        )
        if entry.before == entry.after:
            return
        _store_roles(user, roles, log.record(actor, entry))
        admins = current.filter(role=PLATFORM_ADMIN, user__is_active=True)
        if PLATFORM_ADMIN in held and not admins.exists():
            raise Conflict("This is the last platform admin. Name another first.", code="in-use")


def _known(roles: Collection[str]) -> list[str]:
    if not set(roles) <= set(INSTALLATION_ROLES):
        message = f"The roles are {' and '.join(INSTALLATION_ROLES)}."
        raise Malformed(problems=[Problem("", "roles", "invalid-value", message)])
    return sorted(set(roles))


def _store_roles(user: User, roles: Collection[str], authority: Authority) -> None:
    wanted = [InstallationRole(user=user, role=role) for role in roles]
    given = InstallationRole.objects.filter(user=user, origin=Origin.DIRECT)
    replace_dated(given, wanted, ["role"], authority)


def issue_password_link(actor: Actor, name: str) -> str:
    """Return the path of a page that sets the user's password, once and within three days."""
    with log.attempt(actor, "user.issue-password-link") as entry, log.writing():
        actor.require_platform_admin()
        user = user_named(actor, name)
        # Otherwise an admin could act as any approver, and approve their own change.
        in_use = user.has_usable_password() or user.last_login or user.tokens.exists()
        entry.subject = user.ref
        if in_use and actor.type != "system":
            raise Forbidden(
                "This user has a password or a token. Only `secret-portal user password-link`, "
                "on the server, can issue a link."
            )
        log.record(actor, entry)
    encoded_id = urlsafe_base64_encode(str(user.pk).encode())
    return f"/set-password/{encoded_id}/{default_token_generator.make_token(user)}/"


def set_password(actor: Actor, user: User, password: str) -> None:
    """The caller has checked the user's link, or their old password."""
    user.set_password(password)
    with log.writing():
        user.save(update_fields=["password"])
        log.record(actor, log.Entry("user.set-password", user.ref))


def record_sign_in(actor: Actor) -> None:
    log.record(actor, log.Entry("session.sign-in", Ref("User", actor.name)))


def record_sign_out(actor: Actor) -> None:
    log.record(actor, log.Entry("session.sign-out", Ref("User", actor.name)))


def record_failed_sign_in(visitor: Actor, typed_name: str) -> None:
    # People type their password into the name field, so only a real user's name is kept.
    user = User.objects.filter(username=as_username(typed_name)).first()
    subject = user.ref if user else Ref("User", "")
    entry = log.Entry("session.sign-in", subject, "refused", "wrong-credentials")
    (log.record if user else log.record_anonymous_failure)(visitor, entry)
