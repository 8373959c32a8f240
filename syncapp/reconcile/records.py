"""Deliveries' rows as the engine's plain data."""

import json
from dataclasses import fields
from functools import cache

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from portal.mappings.models import Delivery, Removal
from portal.mappings.records import DeliveryRecord, RemovalRecord

# Large, never altered, and often the same in many namespaces. Equal ones are parsed once.
_SHARED = ("spec", "keys", "sources", "generators")
_COLUMNS = [f.name for f in fields(DeliveryRecord) if f.name not in ("removal", *_SHARED)]


def load_deliveries(rows: QuerySet[Delivery]) -> list[DeliveryRecord]:
    texts, parse = {f"{name}_text": Cast(name, TextField()) for name in _SHARED}, cache(json.loads)
    deliveries = []
    for row in rows.filter(ended_at=None).order_by("id").values(*_COLUMNS, **texts):
        shared = {name: parse(row.pop(f"{name}_text") or "null") for name in _SHARED}
        deliveries.append(DeliveryRecord(**row, **shared))
    _attach_removals(deliveries)
    return deliveries


def _attach_removals(deliveries: list[DeliveryRecord]) -> None:
    rows = Removal.objects.in_bulk({d.removal_id for d in deliveries if d.removal_id})
    removals = {
        key: RemovalRecord(
            row.change_id,
            row.created_at,
            row.secret,
            row.keeps_secret,
            row.releases,
            row.with_namespace,
        )
        for key, row in rows.items()
    }
    for delivery in deliveries:
        if delivery.removal_id:
            delivery.removal = removals[delivery.removal_id]
