"""Builds ExternalSecrets for the sandbox's tests, and waits for their outcome."""

from portal.processes import wait_until
from syncapp.sandbox.api import path_of
from syncapp.sandbox.standin.formats import ready_condition


def external_secret(cluster, namespace, name="app", **spec):
    """By default it extracts the Vault key that is named after the namespace."""
    defaults = {
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"},
        "dataFrom": [{"extract": {"key": namespace}}],
    }
    return {
        "apiVersion": cluster.eso_api_version,
        "kind": "ExternalSecret",
        "metadata": {"name": name, "namespace": namespace},
        "spec": defaults | spec,
    }


def outcome(cluster, obj):
    """Create the object, and return the message of its first Ready condition."""
    cluster.api.create(obj)
    condition = wait_until(lambda: ready_condition(cluster.api.get(path_of(obj))), "a status")
    return condition["message"]


def warnings(cluster, namespace):
    events = cluster.api.items(f"/api/v1/namespaces/{namespace}/events?fieldSelector=type=Warning")
    return "\n".join(event["message"] for event in events)
