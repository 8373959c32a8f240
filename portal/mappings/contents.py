"""Updates the record of what each Secret may hold.

A commit only adds to it. Keys leave it on a sign from the cluster, or on a person's word.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from datetime import datetime
from typing import Any
from uuid import UUID

from portal.documents.specs import creation_policy
from portal.mappings.models import Delivery, Fate, SecretContent
from portal.mappings.records import DeliveryRecord, Ownership
from portal.mappings.reference_sets import load_sets, store_sets
from portal.mappings.references import References
from portal.records import Authority, batches, keep_statistics_fresh, update_rows

ENDING_FIELDS = ("valid_to", "ended_by", "retained_copy", "gone_at", "fate", "attested_by")
_Secret = tuple[object, str, str]  # A cluster's id, a namespace and a name.
_REPLACING_POLICIES = ("Owner", "Orphan")  # The others merge into what is there.


def authorise(wanted: Mapping[Delivery, Mapping[str, References]], authority: Authority) -> None:
    """Add what is new, and mark what is dropped. Whatever stays keeps its date and approvers.

    Each delivery has its references by the id of their backend.
    """
    rows = _current_rows(wanted)
    stored = load_sets(row.references_id for own in rows.values() for row in own)
    pieces = [
        piece
        for delivery, references in wanted.items()
        for piece in _changed_rows(delivery, references, rows[delivery.id], stored, authority)
    ]
    digests = store_sets(references for _, references in pieces)
    for row, references in pieces:
        row.references_id = digests[references]
    update_rows([row for row, _ in pieces if row.pk], ["references", "ended_by"])
    new = SecretContent.objects.bulk_create([r for r, _ in pieces if not r.pk], batch_size=1000)
    if new:
        keep_statistics_fresh(new[-1], len(new))


def _changed_rows(
    delivery: Delivery,
    wanted: Mapping[str, References],
    rows: list[SecretContent],
    stored: Mapping[str, References],
    authority: Authority,
) -> Iterator[tuple[SecretContent, References]]:
    missing = {
        (source.backend_id, source.key_space, delivery.secret_name): wanted[source.backend_id]
        for source in delivery.reads
    }
    for row in rows:
        ends = str(row.backend_id), row.key_space, row.secret_name
        references, still = stored[row.references_id], missing.get(ends, frozenset())
        kept, dropped, missing[ends] = references & still, references - still, still - references
        if kept and dropped:
            rest = copy(row)
            rest.pk, rest.ended_by, row.ended_by = None, row.ended_by or authority.id, None
            yield from ((row, kept), (rest, dropped))
        elif bool(kept) != (row.ended_by is None):
            row.ended_by = None if kept else authority.id
            yield row, references
    for (backend_id, key_space, secret_name), references in missing.items():
        if references:
            row = SecretContent(
                delivery_id=delivery.id,
                cluster_id=delivery.cluster_id,
                namespace=delivery.namespace,
                secret_name=secret_name,
                backend_id=UUID(backend_id),
                key_space=key_space,
            )
            yield row.opened(authority), references


def note_written(deliveries: Collection[DeliveryRecord], time: datetime) -> None:
    """ESO has written each delivery's Secret from the wanted spec. The caller saves them."""
    replacing = (d for d in deliveries if creation_policy(d.spec) in _REPLACING_POLICIES)
    _clear({_secret(d, d.secret_name) for d in replacing}, Fate.REPLACED, time)
    rows, dropped = _current_rows(deliveries, only_dropped=True), []
    for delivery in deliveries:
        for row in rows[delivery.id]:
            # ESO has deleted the other Secrets that are no longer listed, or never wrote them.
            close(row, None if row.secret_name in delivery.ownership else Fate.REPLACED, time)
            dropped.append(row)
        delivery.ownership = {
            name: value
            for name, value in delivery.ownership.items()
            if name == delivery.secret_name or value == Ownership.OWNED
        }
    update_rows(dropped, ENDING_FIELDS)
    _clear(set(_deleted_by_label(deliveries)), Fate.DELETED, time)


def _deleted_by_label(deliveries: Collection[DeliveryRecord]) -> Iterator[_Secret]:
    """Under Owner, ESO deletes the copies that an earlier ExternalSecret of its name has left."""
    owners = (d for d in deliveries if creation_policy(d.spec) == "Owner")
    labels = {_secret(d, name): d.name for d in owners for name in d.doomed_secrets}
    for secret, writer in _last_writers(labels).items():
        if writer.name == labels[secret] and secret[2] in writer.confirmed_owned:
            yield secret


def note_deleted(secrets: Mapping[DeliveryRecord, Iterable[str]], time: datetime) -> None:
    """ESO has deleted these Secrets. What is still wanted in one may arrive at any moment."""
    owners = {_secret(d, name): d for d, names in secrets.items() for name in names}
    writers = _last_writers(owners)
    deleted = {secret for secret in writers if writers[secret].id == owners[secret].id}
    _clear(deleted, Fate.DELETED, time)


def note_ended(keeps_secrets: Mapping[Any, bool], time: datetime) -> None:
    """Close the rows of ended deliveries or records, each with whether its owned Secrets stay."""
    note_deleted({d: d.confirmed_owned for d, keeps in keeps_secrets.items() if not keeps}, time)
    rows, ended = _current_rows(keeps_secrets), []
    for delivery, keeps in keeps_secrets.items():
        for row in rows[delivery.id]:
            is_gone = not keeps and (not delivery.uid or delivery.can_delete(row.secret_name))
            fate = Fate.DELETED if row.secret_name in delivery.ownership else Fate.NEVER_WRITTEN
            row.ended_by = row.ended_by or delivery.change_id
            close(row, fate if is_gone else None, time)
            ended.append(row)
    update_rows(ended, ENDING_FIELDS)


def close(row: SecretContent, fate: Fate | None, time: datetime) -> None:
    """Without a fate, it stays as a retained copy."""
    row.valid_to, row.retained_copy = row.valid_to or time, fate is None
    if fate:
        row.gone_at, row.fate = time, fate


def _secret(delivery: DeliveryRecord, name: str) -> _Secret:
    return delivery.cluster_id, delivery.namespace, name


def _clear(secrets: Collection[_Secret], fate: Fate, time: datetime) -> None:
    """End whatever nobody wants in these Secrets any more, whichever delivery brought it."""
    unwanted = list(_present_rows(secrets, only_dropped=True))
    for row in unwanted:
        close(row, fate, time)
    update_rows(unwanted, ENDING_FIELDS)


def _last_writers(secrets: Collection[_Secret]) -> dict[_Secret, Delivery]:
    """Whoever wrote to a Secret last has set or removed ESO's marks of ownership."""
    writers = {row.secret: row.delivery_id for row in _present_rows(secrets)}
    deliveries = Delivery.objects.only("name", "ownership").in_bulk(set(writers.values()))
    return {secret: deliveries[writer] for secret, writer in writers.items()}


def _present_rows(
    secrets: Collection[_Secret], *, only_dropped: bool = False
) -> Iterator[SecretContent]:
    rows = SecretContent.objects.filter(gone_at=None, cluster__in={c for c, _, _ in secrets})
    rows = rows.exclude(ended_by=None) if only_dropped else rows
    for names in batches({name for _, _, name in secrets}):
        found = rows.filter(secret_name__in=names).order_by("valid_from", "id")
        yield from (row for row in found if row.secret in secrets)


def _current_rows(
    deliveries: Iterable[Delivery | DeliveryRecord], *, only_dropped: bool = False
) -> dict[int, list[SecretContent]]:
    rows = SecretContent.objects.filter(valid_to=None).order_by("id")
    rows = rows.exclude(ended_by=None) if only_dropped else rows
    by_delivery = defaultdict(list)
    for ids in batches(delivery.id for delivery in deliveries):
        for row in rows.filter(delivery_id__in=ids):
            by_delivery[row.delivery_id].append(row)
    return by_delivery
