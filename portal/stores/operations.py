"""Audited actions on managed stores."""

from uuid import UUID

from portal.actors import Actor
from portal.audit import log
from portal.fleet.wakeups import request_pass
from portal.refusals import Conflict
from portal.stores.models import STORE, ManagedStore
from portal.stores.queries import store_for
from portal.tenants.access import with_current_roles


def overwrite_store(actor: Actor, store_id: UUID) -> ManagedStore:
    """Let the worker repair the drift that it has reported, on a cluster that only reports."""
    with log.attempt(actor, "store.overwrite") as entry, log.writing():
        actor = with_current_roles(actor)
        store = store_for(actor, store_id)
        entry.subject = store.ref
        entry.action = entry.action if store.kind == STORE else "generator.overwrite"
        entry.detail = {"cluster": store.cluster.name, "finding": store.detail}
        actor.require_platform_admin()
        if not store.awaits_overwrite:
            raise Conflict("Only one that is blocked by drift can be overwritten.")
        store.overwrite = store.divergence
        store.save(update_fields=["overwrite"])
        log.record(actor, entry)
        request_pass([store.cluster_id])
    return store
