"""What keeps the installation from having no admin, and one admin from becoming two."""

from collections.abc import Iterator
from contextlib import contextmanager

from portal.accounts.models import AdministrationState, InstallationRole
from portal.actors import PLATFORM_ADMIN, Actor
from portal.audit import log
from portal.manifests.fields import Ref
from portal.refusals import Conflict, Forbidden


def require_admin(actor: Actor) -> None:
    """Ask again under the lock: another admin may have taken the role during this request."""
    actor.require_platform_admin()
    held = InstallationRole.objects.current().filter(role=PLATFORM_ADMIN, user__is_active=True)
    if actor.id and not held.filter(user_id=actor.id).exists():
        raise Forbidden("You are no longer a platform admin.")


@contextmanager
def keeping_an_admin() -> Iterator[None]:
    """Refuse what the block did, if it took the last admin who has no end date. Hold the lock."""

    def standing() -> tuple[bool, bool]:
        admins = InstallationRole.objects.current().filter(role=PLATFORM_ADMIN)
        ends = set(admins.filter(user__is_active=True).values_list("ends_at", flat=True))
        return bool(ends), None in ends

    before = standing()
    yield
    if standing() < before:
        raise Conflict(
            "This is the last platform admin. Name another first, with no end date.", code="in-use"
        )


def refuse_if_two_person(actor: Actor, instead: str) -> None:
    if actor.type != "system" and AdministrationState.get().two_person:
        raise Forbidden(
            f"Two-person administration is on, so one admin cannot do this. {instead}",
            code="two-person",
        )


def flag_widening(actor: Actor, subject: Ref, flag: str) -> None:
    """Mark an act that no second admin saw. A command on the server is one only under the rule."""
    if actor.type != "system" or AdministrationState.get().two_person:
        log.record(actor, log.Entry("access.weaken", subject, detail={"flags": [flag]}))
