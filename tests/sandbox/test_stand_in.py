"""The stand-in's main behaviour, and what the recordings do not show."""

import base64

import pytest

from portal.processes import wait_until
from syncapp.sandbox.api import path_of
from syncapp.sandbox.operators import eso_binary
from syncapp.sandbox.standin.stores import condition_admits
from syncapp.sandbox.standin.vault_reader import resolve_path
from tests.sandbox.objects import external_secret, outcome, warnings

FIELDS = {"user": "app", "password": "hunter2-in-vault"}

only_the_stand_in = pytest.mark.skipif(bool(eso_binary()), reason="ESO_BIN replaces the stand-in")


@pytest.fixture
def cluster(sandbox, live_cluster, namespace):
    sandbox.vault.put(namespace, FIELDS)
    return live_cluster


def wait_for_values(cluster, namespace, values):
    wait_until(lambda: cluster.secret_values(namespace, "app") == values, f"the values {values}")


def test_a_secret_is_written_and_goes_with_its_owner(cluster, namespace):
    obj = external_secret(cluster, namespace)
    assert outcome(cluster, obj) == "secret synced"
    assert cluster.secret_values(namespace, "app") == FIELDS
    status = cluster.external_secret(namespace, "app")["status"]
    assert status["syncedResourceVersion"].startswith("1-f47fe3c0b255")

    cluster.api.delete(path_of(obj), propagation="Foreground")
    wait_until(lambda: cluster.api.get(path_of(obj)) is None, "the delete to finish")
    wait_for_values(cluster, namespace, None)


def test_an_edited_or_deleted_secret_is_restored(cluster, namespace):
    outcome(cluster, external_secret(cluster, namespace))
    path = path_of(cluster.secret(namespace, "app"))
    edited = cluster.api.patch(path, {"stringData": {"password": "edited", "extra": "added"}})
    assert "extra" in edited["data"]
    wait_for_values(cluster, namespace, FIELDS)
    cluster.api.delete(path)
    wait_for_values(cluster, namespace, FIELDS)


def test_a_missing_key_fails_and_heals_on_retry(sandbox, cluster, namespace):
    sandbox.vault.delete(namespace)
    message = outcome(cluster, external_secret(cluster, namespace))
    assert message == "could not get secret data from provider"
    assert "Secret does not exist" in warnings(cluster, namespace)
    sandbox.vault.put(namespace, FIELDS)
    wait_for_values(cluster, namespace, FIELDS)


def test_merging_keeps_foreign_keys_and_removes_only_its_own(sandbox, cluster, namespace):
    metadata = {"name": "app", "namespace": namespace}
    foreign = {"legacy": "kept"}
    cluster.api.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": foreign}
    )
    target = {"creationPolicy": "Merge", "deletionPolicy": "Merge"}
    obj = external_secret(cluster, namespace, target=target)
    outcome(cluster, obj)
    assert cluster.secret_values(namespace, "app") == foreign | FIELDS

    sandbox.vault.delete(namespace)
    cluster.api.patch(path_of(obj), {"metadata": {"annotations": {"force-sync": "1"}}})
    wait_for_values(cluster, namespace, foreign)


def test_an_immutable_target_keeps_its_value_and_is_called_synced(sandbox, cluster, namespace):
    obj = external_secret(cluster, namespace, target={"immutable": True})
    outcome(cluster, obj)
    sandbox.vault.put(namespace, {"password": "rotated"})
    before = cluster.api.patch(path_of(obj), {"metadata": {"annotations": {"force-sync": "1"}}})
    synced = before["status"]["syncedResourceVersion"]
    wait_until(
        lambda: cluster.api.get(path_of(obj))["status"]["syncedResourceVersion"] != synced, "a sync"
    )
    assert cluster.secret_values(namespace, "app") == FIELDS


def test_versions_nested_properties_decoding_and_key_names(sandbox, cluster, namespace):
    encoded = base64.b64encode(b"plain").decode()
    sandbox.vault.put(namespace, {"db": {"the port": 5432}, "encoded": encoded})
    refs = {
        "old": {"property": "password", "version": "1"},
        "port": {"property": "db.the port"},
        "decoded": {"property": "encoded", "decodingStrategy": "Base64"},
    }
    data = [{"secretKey": k, "remoteRef": {"key": namespace} | ref} for k, ref in refs.items()]
    extract = [{"extract": {"key": namespace, "property": "db"}}]
    outcome(cluster, external_secret(cluster, namespace, data=data, dataFrom=extract))
    assert cluster.secret_values(namespace, "app") == {
        "old": FIELDS["password"],
        "port": "5432",
        "decoded": "plain",
        "the_port": "5432",
    }


def test_a_secret_that_the_server_refuses_is_reported(cluster, namespace):
    obj = external_secret(cluster, namespace, target={"template": {"type": "kubernetes.io/tls"}})
    assert outcome(cluster, obj) == "could not update secret"
    assert "tls.crt" in warnings(cluster, namespace)


@only_the_stand_in
def test_what_it_cannot_do_is_reported_as_its_own_limit(cluster, namespace):
    obj = external_secret(cluster, namespace, dataFrom=[{"find": {"path": namespace}}])
    assert outcome(cluster, obj) == "could not get secret data from provider"
    assert "operator stand-in" in warnings(cluster, namespace)


@only_the_stand_in
def test_a_value_can_reach_an_event_but_not_the_log(cluster, namespace):
    template = {"data": {"day": '{{ mustToDate "2006-01-02" .password }}'}}
    outcome(cluster, external_secret(cluster, namespace, target={"template": template}))
    assert FIELDS["password"] in warnings(cluster, namespace)
    log = (cluster.directory / "stand-in.log").read_text()
    assert f"{namespace}/app: could not update secret" in log
    assert FIELDS["password"] not in log


@pytest.mark.parametrize(
    ("mount", "version", "key", "path"),
    [
        ("kv", "v2", "kv/data/a/b", "kv/data/a/b"),
        ("kv", "v2", "data/a", "kv/data/data/a"),
        ("kv", "v2", "/kv/a", "kv/data/kv/a"),
        ("kv", "v2", "a/../../../other/data/b", "other/data/b"),
        ("kv", "v1", "kv/data/a", "kv/data/a"),
        ("kv", "v1", "a", "kv/a"),
        (None, "v2", "kv/a/b", "kv/data/a/b"),
        (None, "v2", "kv/a/data/b", "kv/a/data/b"),
        (None, "v1", "kv/a", "kv/a"),
    ],
)
def test_vault_paths(mount, version, key, path):
    assert resolve_path(key, mount, version) == path


def selector(operator, *values):
    expression = {"key": "team", "operator": operator, "values": list(values)}
    return {"namespaceSelector": {"matchExpressions": [expression]}}


@pytest.mark.parametrize(
    ("condition", "admitted"),
    [
        ({"namespaces": ["payments"]}, False),
        ({"namespaceRegexes": ["ments"]}, True),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"team": "b"}}}, False),
        (selector("In", "a", "b"), True),
        (selector("NotIn", "a"), False),
        (selector("DoesNotExist"), False),
    ],
)
def test_store_conditions(condition, admitted):
    assert condition_admits(condition, "payments-eu", {"team": "a"}) is admitted
