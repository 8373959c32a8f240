"""Which mails a person wants."""

from collections.abc import Collection

from portal.actors import Actor
from portal.audit import log
from portal.documents.fields import Ref
from portal.notifications.models import Preference
from portal.notifications.topics import MUTABLE
from portal.refusals import Malformed


def muted_by(actor: Actor) -> list[str]:
    preference = Preference.objects.filter(user_id=actor.user_id).first()
    return preference.muted if preference else []


def set_muted(actor: Actor, muted: Collection[str]) -> None:
    subject = Ref("User", actor.name)
    with log.attempt(actor, "notification.set-preferences", subject) as entry, log.writing():
        if not set(muted) <= set(MUTABLE):
            raise Malformed.value(
                "muted", f"The topics that can be muted are {', '.join(MUTABLE)}."
            )
        entry.before, entry.after = {"muted": muted_by(actor)}, {"muted": sorted(set(muted))}
        if entry.before != entry.after:
            Preference.objects.update_or_create(user_id=actor.user_id, defaults=entry.after)
            log.record(actor, entry)
