"""Revoking a key everywhere, and restoring it. Each is one change of the platform."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from portal.actors import Actor
from portal.catalogue.listings import environment_names, key_spaces_of
from portal.catalogue.uses import Key, key_named
from portal.changes import proposing
from portal.changes.edits import REMOVE, Proposal
from portal.changes.models import Change
from portal.documents.fields import Ref
from portal.documents.parsing import parse_document
from portal.documents.platform.catalogue import RevokedKey
from portal.fleet.models import Backend
from portal.providers import PROVIDERS

# Given a backend's entries and one that stands for the key there, returns the new entries.
Amend = Callable[[list[RevokedKey], RevokedKey], list[RevokedKey]]


def revoke_key(
    actor: Actor,
    backend: str,
    key: str,
    environment: str = "",
    *,
    secret: str = REMOVE,
    reason: str = "",
    dry_run: bool = False,
) -> Change:
    """Put the key beyond every grant, and end each delivery whose Secret may hold it."""

    def amend(entries: list[RevokedKey], entry: RevokedKey) -> list[RevokedKey]:
        if any(old.subject == entry.subject and not old.restored for old in entries):
            return entries
        return [*(old for old in entries if old.subject != entry.subject), entry]

    def proposal() -> Proposal:
        actor.require_platform_admin()
        found = key_named(actor, backend, key, environment)
        ending = sorted(set(_deliveries(found, secret)))
        return replace(_proposal(found, amend, ending, secret), revokes=found)

    return proposing.propose(actor, proposal, reason=reason, dry_run=dry_run)


def restore_key(
    actor: Actor,
    backend: str,
    key: str,
    environment: str = "",
    *,
    reason: str = "",
    dry_run: bool = False,
) -> Change:
    """Let grants reach the key again. Mappings that still name it are delivered anew."""

    def proposal() -> Proposal:
        actor.require_platform_admin()
        found = key_named(actor, backend, key, environment)

        def amend(entries: list[RevokedKey], entry: RevokedKey) -> list[RevokedKey]:
            return [new for old in entries for new in _without(found, old, entry)]

        return _proposal(found, amend, [], "")

    return proposing.propose(actor, proposal, reason=reason, dry_run=dry_run)


def _without(key: Key, old: RevokedKey, lifted: RevokedKey) -> Iterator[RevokedKey]:
    revoked_in = {name for name in environment_names() if old.applies_in(name)}
    rest = {name for name in revoked_in if not lifted.applies_in(name)}
    if rest == revoked_in or not any(
        PROVIDERS[key.provider].fetches(old.key, lifted.key, at, at) for at in key.key_spaces
    ):
        yield old
        return
    yield old.model_copy(update={"restored": True})
    if rest:
        yield RevokedKey(key=old.key, environments=sorted(rest), revision=lifted.revision)


def _deliveries(key: Key, secret: str) -> Iterator[Ref]:
    """One that has dropped the key, but may still hold it, ends only if that deletes the Secret.

    Its mapping is then delivered afresh.
    """
    for exposure in key.exposures:
        delivery = exposure.delivery
        is_deleted = secret == REMOVE and delivery.can_delete(exposure.secret_name)
        is_wanted = exposure.valid_to is None and not delivery.removal_id
        if is_wanted and (exposure.ended_by is None or is_deleted):
            yield Ref("Delivery", str(delivery.id))


def _proposal(key: Key, amend: Amend, removals: list[Ref], secret: str) -> Proposal:
    """Amend every backend that reaches the same secret, and this one even if nothing differs."""
    environments, documents = environment_names(), []
    for backend in Backend.objects.live().order_by("name"):
        spec = backend.parsed.spec
        spaces = key_spaces_of(backend, environments)
        here = [name for name in environments if spaces[name] & key.key_spaces]
        entries, where = spec.revoked_keys, [] if here == environments else here
        for name in key.names if here else ():
            entry = RevokedKey(key=name, environments=where, revision=backend.revision + 1)
            entries = amend(entries, entry)
        if entries != spec.revoked_keys or backend == key.backend:
            amended = backend.document["spec"] | {"revokedKeys": [e.normalised() for e in entries]}
            documents.append(parse_document(backend.document | {"spec": amended}))
    base_revision = key.backend.revision if len(documents) == 1 else None
    return Proposal(documents, removals, secret, base_revision)
