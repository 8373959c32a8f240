"""What the engine decides, from plain data: no server and no database."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from portal.documents.rendering import render_object
from portal.documents.specs import spec_digest
from portal.mappings.records import DeliveryRecord, RemovalRecord
from syncapp.engine.external_secrets.deciding import decide
from syncapp.engine.snapshot import ClusterSnapshot
from syncapp.engine.stores.deciding import decide_store, held_back
from syncapp.engine.stores.targets import DesiredStore, StoreRecord, StoreTarget, TenantRef
from syncapp.kube.observed import read_object
from syncapp.kube.secret_stores import read_observed_store
from syncapp.kube.stores import StoreName

NOW, TENANT = datetime(2030, 1, 1, tzinfo=UTC), TenantRef(uuid4(), "payments")
STORE = StoreName("SecretStore", "payments", "secret-portal-vault")
SPEC = {
    "secretStoreRef": {"kind": STORE.kind, "name": STORE.name},
    "target": {"name": "db", "template": {}},
    "dataFrom": [{"extract": {"key": "db"}}],
}
DIGEST, LATER = spec_digest(SPEC), NOW + timedelta(seconds=5)
WRITTEN = {"uid": "1", "written_revision": 1, "written_digest": DIGEST}


def delivery(**fields):
    named = {"namespace": "payments", "name": "db", "secret_name": "db", "tenant_id": TENANT.id}
    return DeliveryRecord(**named | {"spec": SPEC, "digest": DIGEST, "revision": 1} | fields)


def removal(secret="remove", *, releases=False):
    order = RemovalRecord(uuid4(), NOW, secret, secret == "keep", releases)
    return WRITTEN | {"removal_id": 1, "removal": order}


def live(manifest, *, ago=0, **more):
    made = (NOW - timedelta(seconds=ago)).isoformat()
    metadata = {"uid": "1", "resourceVersion": "7", "generation": 1, "creationTimestamp": made}
    return manifest | more | {"metadata": manifest["metadata"] | metadata}


def ready(status="True", ago=0):
    condition = {"type": "Ready", "status": status, "reason": "SecretSynced"}
    refreshed = (NOW - timedelta(seconds=ago)).isoformat()
    return {"conditions": [condition], "syncedResourceVersion": "1-", "refreshTime": refreshed}


def ours(revision=1, **more):
    stamp = delivery(revision=revision).stamp("portal", TENANT.name)
    return read_object(live(render_object("payments", "db", SPEC, stamp), **more))


def snapshot(deliveries=(), objects=(), **switches):
    names = {TENANT.id: TENANT.name}
    return ClusterSnapshot("portal", deliveries, objects, NOW, NOW, names, {}, **switches)


THEIRS = read_object(live({"metadata": {"namespace": "payments", "name": "db"}, "spec": SPEC}))
EDITED = ours(spec=SPEC | {"refreshInterval": "5m"})
REFUSED = {"state": "failed", "cause": "rejected"}
NO_STORE = {"stores": {STORE: "missing"}}
# The delivery, the cluster's object and switches; then the action, state and cause.
DELIVERIES = {
    "new": ({}, None, {}, "write", "pending", ""),
    "unanswered": (WRITTEN, ours(), {}, None, "applied", ""),
    "unanswered for long": (WRITTEN, ours(ago=90), {}, None, "applied", "no-operator"),
    "synced": (WRITTEN, ours(status=ready()), {}, None, "synced", ""),
    "stale": (WRITTEN, ours(status=ready(ago=9000)), {}, None, "stale", "refresh-overdue"),
    "failed": (WRITTEN, ours(status=ready("False")), {}, None, "failed", "unknown"),
    "store gone": (WRITTEN, ours(status=ready()), NO_STORE, None, "failed", "store-missing"),
    "to refresh": (WRITTEN | {"refresh": "1"}, ours(status=ready()), {}, "write", "synced", ""),
    "deleted": (WRITTEN, None, {}, "write", "pending", "drifted"),
    "edited": (WRITTEN, EDITED, {}, "write", "pending", "drifted"),
    "edited, reported": (WRITTEN, EDITED, {"repairs_drift": False}, None, "blocked", "drifted"),
    "from a lost database": (WRITTEN, ours(revision=9), {}, None, "blocked", "held"),
    "name taken": ({}, THEIRS, {}, None, "blocked", "name-taken"),
    "paused": ({}, None, {"paused": True}, None, "blocked", "paused"),
    "ungranted at push": ({}, None, {"ungranted": {0}}, None, "blocked", "grant-withdrawn"),
    "out of scope": ({}, None, {"namespaces": {"other"}}, None, "blocked", "out-of-scope"),
    "in back-off": (REFUSED | {"retry_at": LATER}, None, {}, None, "failed", "rejected"),
    "after back-off": (REFUSED | {"retry_at": NOW}, None, {}, "write", "failed", "rejected"),
    "to remove": (removal(), ours(), {}, "delete", "removing", ""),
    "to release": (removal("keep", releases=True), ours(), {}, "release", "removing", ""),
    "removal paused": (removal(), ours(), {"paused": True}, None, "removing", "paused"),
    "removal unseen": (removal(), None, {"api_version": ""}, None, "removing", "no-operator"),
    "removed": (removal(), None, {}, None, "removed", ""),
}


@pytest.mark.parametrize("name", DELIVERIES)
def test_a_delivery(name):
    fields, seen, switches, *expected = DELIVERIES[name]
    record = delivery(**fields)

    decision = decide(record, snapshot([record], [seen] if seen else [], **switches))

    assert [decision.action, *decision.verdict[:2]] == expected


STORE_SPEC = {"provider": {"vault": {"server": "https://vault.example"}}}
DESIRED = DesiredStore(TENANT, {}, STORE_SPEC, spec_digest(STORE_SPEC))
MANIFEST = DESIRED.manifest(STORE, "portal", "v1")
IN_PLACE = read_observed_store(live(MANIFEST, ago=60))
RECORDED = {"uid": "1", "generation": 1, "written_digest": DESIRED.digest}
UNUSED = {"deliveries": [], "dependants": [], "wanted": None}
# The record, the cluster's store and the target; then the action, and its delivery's.
STORES = {
    "new": ({}, None, {}, "write", None),
    "in place": (RECORDED, IN_PLACE, {}, None, "write"),
    "not validated yet": (RECORDED, read_observed_store(live(MANIFEST)), {}, None, None),
    "edited": (RECORDED, replace(IN_PLACE, generation=2, spec={}), {}, "write", None),
    "somebody else's": ({}, replace(IN_PLACE, labels={}), {}, None, None),
    "paused": ({}, None, {"is_paused": True}, None, None),
    "without an identity": (RECORDED, IN_PLACE, {"wanted": None}, None, None),
    "unused": (RECORDED, IN_PLACE, UNUSED, "delete", "write"),
    "gone": (RECORDED, None, UNUSED, "forget", "write"),
}


@pytest.mark.parametrize("name", STORES)
def test_a_store(name):
    fields, seen, options, *expected = STORES[name]
    record, cluster = delivery(), snapshot()
    row = StoreRecord(
        tenant=TENANT, backend_id=uuid4(), namespace="payments", name=STORE.name, **fields
    )
    used = {"deliveries": [record], "dependants": [record], "wanted": DESIRED}
    target = StoreTarget(STORE, row, is_stored=bool(fields), **used | options)

    decision = decide_store(target, {STORE: seen} if seen else {}, cluster, draining=False)

    [behind] = held_back([decide(record, cluster)], [decision])
    assert [decision.action, behind.action] == expected
