"""Whoever may write in one namespace must not be able to stop a cluster's passes."""

import json

import pytest

from tests.support.proxy import answer

YEAR_ZERO = "0000-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("subject", "fields"),
    [
        ({"resourceVersion": "9" * 5000}, {}),
        ({}, {"lastTimestamp": YEAR_ZERO}),
        ({}, {"message": "A" * 100_000}),
    ],
    ids=["long version", "year zero", "long message"],
)
def test_an_odd_event(pushed, subject, fields):
    failed = {"type": "Ready", "status": "False", "lastTransitionTime": "0001-01-01T00:00:01Z"}
    status = {"conditions": [failed], "syncedResourceVersion": "9" * 5000}
    pushed.cluster.api.patch(pushed.path() + "/status", {"status": status})
    about = {"kind": "ExternalSecret", "namespace": pushed.namespace, "uid": pushed.delivery().uid}
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "type": "Warning",
        "involvedObject": about | subject,
    }
    pushed.cluster.api.create(
        event | {"metadata": {"name": "odd", "namespace": pushed.namespace}} | fields
    )

    pushed.run_pass()

    assert pushed.state() == ("failed", "unknown")


def test_odd_managed_fields(pushed):
    [manager] = pushed.plant("other", target="other")["metadata"]["managedFields"]
    odd = manager | {"manager": "secret-portal", "time": YEAR_ZERO}
    pushed.edit({"metadata": {"managedFields": [odd]}}, name="other")
    managers = pushed.edit({"spec": {"refreshInterval": "7s"}})["metadata"]["managedFields"]
    next(m for m in managers if m["manager"] == "kubectl-edit").pop("manager")
    pushed.edit({"metadata": {"managedFields": managers}})

    pushed.run_pass()

    assert pushed.events("delivery.drift")[0]["detail"]["managers"] == ["unnamed"]
    assert pushed.object()["spec"]["refreshInterval"] != "7s"


def test_text_in_the_portals_own_annotations_is_not_stored(pushed):
    pushed.commit(refreshInterval="5m")
    marks = {"secret-portal/digest": "MARKER" * 20, "secret-portal/mapping-id": "MARKER"}
    pushed.edit({"metadata": {"annotations": marks}}, by="secret-portal")

    pushed.run_pass()

    assert pushed.state() == ("applied", "")
    assert "MARKER" not in json.dumps(pushed.portal.events())


def test_a_namespace_that_has_lost_its_role_binding_blocks_only_itself(pushed):
    pushed.register(namespaces=[pushed.namespace, "payments-gone"])
    pushed.proxy.fault = lambda request: "/payments-gone/" in request.path and answer(403)
    pushed.commit("there", namespace="payments-gone")
    pushed.commit("here")

    pushed.run_pass()

    assert pushed.state("there") == ("blocked", "namespace-missing")
    assert pushed.state("here") == ("applied", "")


def test_throttled_events_stop_no_write(pushed):
    pushed.commit(target={"deletionPolicy": "Delete"})
    pushed.run_pass()
    pushed.proxy.fault = lambda request: (
        "/events?" in request.path and answer(429, Retry_After="30")
    )
    pushed.commit("second")

    pushed.run_pass()

    assert pushed.object("second")
