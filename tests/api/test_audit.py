from base64 import b64encode

import pytest
from django.utils import timezone

from portal.audit.chain import first_break
from portal.documents.canonical import canonical_json
from tests.api.client import Caller, problem
from tests.support.documents import mapping


def test_the_pages_of_a_growing_log_join_into_an_intact_chain(admin):
    page = admin.get("audit/events/", limit=7)
    events = page["results"]
    while page["next"]:
        page = admin.client.get(page["next"]).json()
        events += page["results"]
    assert len(events) == events[0]["sequence"] > 7
    assert first_break((canonical_json(e["content"]), e["hash"]) for e in reversed(events)) is None
    assert admin.get("audit/events/1/") == events[-1]


def test_events_are_filtered(admin, editor):
    start = timezone.now().isoformat()
    response = editor.request("POST", "apply/", mapping())

    def found(**query):
        return [event["content"] for event in admin.list("audit/events/", **query)]

    story = found(change_id=response.json()["id"])
    assert [e["action"] for e in story] == ["mapping.create", "change.commit", "change.propose"]
    assert {event["request_id"] for event in story} == {response["X-Request-ID"]}
    assert found(actor_name="payments-editor", outcome="success") == story
    assert found(tenant="payments", since=start) == story
    assert found(object_kind="Mapping", object_name="db") == story[:1]
    assert found(action="mapping.create", until=start) == []


def test_a_refused_read_is_recorded_outside_the_log_of_the_tenant(portal):
    problem(Caller("search-editor").request("GET", "tenants/payments/mappings/db/"), 404)
    [event] = portal.events(outcome="refused")
    assert (event["action"], event["tenant"]) == ("api.read", "")
    assert event["object_name"] == "GET /api/v1/tenants/payments/mappings/db/"


@pytest.mark.parametrize("cursor", ["é", *(b64encode(c) for c in (b"p=x", b"p=%00", b"o=-1"))])
def test_a_made_up_cursor_is_refused(admin, cursor):
    assert problem(admin.request("GET", "audit/events/", cursor=cursor), 400)["field"] == "cursor"
