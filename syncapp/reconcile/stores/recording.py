"""Stores what became of managed stores in bulk, while the lease is still held."""

from collections.abc import Iterable

from portal.actors import WORKER
from portal.audit import log
from portal.locks import Scope
from portal.mappings.models import Delivery
from portal.mappings.operations import release_if_drained, request_refresh
from portal.records import batches, update_rows
from portal.stores.models import ManagedStore
from syncapp.engine.stores.outcomes import FIELDS, StoreOutcome
from syncapp.reconcile.leases import Lease
from syncapp.reconcile.loading import Work
from syncapp.reconcile.stores.loading import COLUMNS


def record(lease: Lease, work: Work, outcomes: Iterable[StoreOutcome]) -> None:
    if not (news := [outcome for outcome in outcomes if outcome.is_news]):
        return
    tenants = {d.tenant_id for outcome in news for d in outcome.target.dependants}
    with log.writing(Scope.of_worker(tenants)):
        lease.hold()
        _store_rows(work, news)
        entries = [entry for outcome in news for entry in outcome.events]
        for entry in entries:
            entry.detail["cluster"] = work.cluster.name
        log.record_all(WORKER, entries)
        _refresh_dependants(work, news)
        release_if_drained(work.cluster)


def _store_rows(work: Work, outcomes: list[StoreOutcome]) -> None:
    kept = [outcome.target for outcome in outcomes if not outcome.is_forgotten]
    update_rows([target.row for target in kept if target.is_stored], FIELDS, ManagedStore)
    new = (
        ManagedStore(
            cluster=work.cluster, **{n: getattr(c.row, n) for n in (*COLUMNS, "tenant_id")}
        )
        for c in kept
        if not c.is_stored
    )
    ManagedStore.objects.bulk_create(new, batch_size=500)
    for target in kept:
        target.is_stored = True
    for ids in batches(outcome.target.row.id for outcome in outcomes if outcome.is_forgotten):
        ManagedStore.objects.filter(id__in=ids).delete()
    for ids in batches(outcome.target.row.id for outcome in outcomes if outcome.was_restored):
        ManagedStore.objects.filter(id__in=ids).update(overwrite="")


def _refresh_dependants(work: Work, outcomes: list[StoreOutcome]) -> None:
    """ESO does not read again when a store changes, so a wrong identity would look healthy."""
    changed = (o.target for o in outcomes if o.was_rewritten or o.was_restored)
    # One that has another store in the cluster still is about to be written anyway.
    written = (d for target in changed for d in target.dependants if d.written_digest == d.digest)
    for ids in batches(delivery.id for delivery in written):
        entry = log.Entry("cluster.refresh", work.cluster.ref, reason="A store was rewritten.")
        request_refresh(WORKER, entry, Delivery.objects.filter(id__in=ids))
