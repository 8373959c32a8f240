"""One sandbox and one cluster for the whole run. Tests keep apart by namespace."""

import secrets

import pytest

from syncapp.sandbox import Sandbox


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def live_cluster(sandbox):
    """The newest CRDs, an operator, the garbage collector and a ClusterSecretStore `vault`."""
    cluster = sandbox.add_cluster("live")
    cluster.create_vault_store("vault")
    return cluster


@pytest.fixture
def namespace(live_cluster):
    """The name of a new namespace in `live_cluster`."""
    name = f"payments-{secrets.token_hex(4)}"
    live_cluster.create_namespace(name)
    return name
