import json

import pytest

from portal.accounts import users
from portal.audit.models import AuditEvent
from portal.evidence.checkpointing import verify_log
from tests.api.client import Caller, problem
from tests.audit.support import edit_event, export, recompute_hashes
from tests.support.documents import mapping
from tests.support.fixtures_portal import SYSTEM


class Collector:
    def __init__(self, name):
        self.caller, self.cursor, self.events = Caller(name), "0", []

    def poll(self, **query):
        batch = self.caller.get("audit/feed/", after=self.cursor, **query)
        self.cursor = batch["cursor"]
        self.events += batch["events"]
        return batch["more"]


def test_collectors_get_everything_once_and_then_the_log_rests(portal):
    collectors, sizes = [Collector("auditor"), Collector("admin")], []
    for _ in range(6):
        for collector in collectors:
            while collector.poll(limit=7):
                pass
        verify_log()
        sizes.append(AuditEvent.objects.count())
    assert sizes[-3] == sizes[-1]
    for collector in collectors:
        assert [event["sequence"] for event in collector.events] == list(range(1, sizes[-1] + 1))
    readers = {event["actor_name"] for event in portal.events(object_name="feed")}
    assert readers == {"auditor", "admin"}


def test_an_owners_feed_has_their_tenant_alone(portal):
    collector = Collector("payments-owner")
    collector.poll()
    portal.commit(mapping("index", "search"))
    portal.commit(mapping())
    collector.poll()
    assert [e["id"] for e in collector.events] == [
        e["id"] for e in portal.events(tenant="payments")
    ]


def test_a_cursor_of_another_history_is_refused(portal):
    collector = Collector("auditor")
    collector.poll(limit=5)
    edit_event(3, '"reason":""', '"reason":"x"')
    recompute_hashes()
    for cursor in (collector.cursor, "99999"):
        response = collector.caller.request("GET", "audit/feed/", after=cursor)
        assert problem(response, 409)["code"] == "cursor-lost"


REQUIRED = {
    0: [],
    3001: ["user"],
    3002: ["user", "service"],
    3004: ["entity", "actor"],
    3005: ["user", "privileges"],
    6003: ["actor", "api", "src_endpoint"],
}


@pytest.mark.parametrize("door", ["export", "feed"])
def test_ocsf_records_have_what_their_class_requires(portal, door):
    portal.commit(mapping(to=["prod"]))
    users.set_roles(SYSTEM, "stranger", ["auditor"])
    users.record_sign_in(portal.actor("admin"))
    Caller("payments-viewer").request("GET", "audit/feed/")
    if door == "export":
        records = [json.loads(line) for line in export(portal, form="ocsf").splitlines()]
    else:
        records = Caller("auditor").get("audit/feed/", format="ocsf")["events"]

    assert {record["class_uid"] for record in records} | {0} == set(REQUIRED)
    for record in records:
        assert all(record[name] for name in [*REQUIRED[record["class_uid"]], "severity_id"])
        assert record["type_uid"] == record["class_uid"] * 100 + record["activity_id"]
        assert record["category_uid"] == record["class_uid"] // 1000
        assert record["metadata"]["product"]["vendor_name"]
    by_action = {record["metadata"].get("event_code"): record for record in records}
    approval, stored = by_action["change.approve"], AuditEvent.objects.get(action="change.approve")
    assert (approval["activity_id"], approval["activity_name"]) == (99, "Approve")
    assert approval["time"] == pytest.approx(stored.time.timestamp() * 1000, abs=1)
    assert approval["metadata"]["tenant_uid"] == "payments"
    assert by_action["user.set-roles"]["privileges"] == ["auditor"]
    refused = by_action["audit.read"]
    assert (refused["status_id"], refused["src_endpoint"]) == (2, {"ip": "127.0.0.1"})
