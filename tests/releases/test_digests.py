"""A change that waited in 0.2.0 approves only while it is planned with the same digest."""

import pytest

from tests.support import documents

AWS = {"account": "111122223333", "region": "eu-west-1"}
OTHER_VAULT = {"vault": {"server": "https://prod.example", "mount": "kv", "version": "v1"}}
# Each with a key of its own spelling.
BACKENDS = {
    "vault": ({}, "pay/db"),
    "overridden": ({"environments": {"prod": OTHER_VAULT}}, "pay/db"),
    "aws-secrets-manager": ({"aws": AWS}, "pay/db"),
    "aws-parameter-store": ({"aws": AWS}, "/pay/db"),
    "ibm-secrets-manager": ({"ibm": {"serviceUrl": "https://ibm.example"}}, "pay/kv/db"),
    "gcp-secret-manager": ({}, "pay_db"),
    "azure-key-vault": ({}, "pay--db"),
    "other": ({}, "pay/db"),
}
OF_0_2_0 = {
    "vault": "78c4a6cabbd8456c754b7c54a6fbe33b6e1b0546ca44da374927c35f60a08a45",
    "overridden": "e6f0d160d29182e623fe027399e821aa1fc39c6a38ea2088667c70541c71f06d",
    "aws-secrets-manager": "a6428c7afc72cc5820cd808f5758290c3d65fead3d4c128868fee3677c0dc324",
    "aws-parameter-store": "1700c6d125b3efc7ff2aaa639943862c816383291a7408181cd8b9fab9ef73c6",
    "ibm-secrets-manager": "ff924529635dbd9f662f2c5c4b1473aed0a5c87777a6b81699630790b2b0102b",
    "gcp-secret-manager": "945a6f2be2f2a45a988147193530eaccf48733dbc6bf92c75dcdafe9153c496c",
    "azure-key-vault": "f3ed6edbeadfb9f93b25915a65f246fe0e46ac4b4e0248a8d1ac3e2326765a64",
    "other": "e4593a693a0f3525e1334534cead133b7574facea619a1bfc62e0aeba5c3d283",
}


def waiting_change(portal, name):
    spec, key = BACKENDS[name]
    if name not in ("vault", "overridden"):
        spec = {"provider": name, "vault": None} | spec
    grant = {"name": "second", "keys": [key], "shared": True}
    portal.apply("admin", documents.backend("second", **spec), documents.tenant(backends=[grant]))
    mapping = documents.mapping(to=["prod"], backend="second", key=key)
    return portal.apply("payments-editor", mapping)


@pytest.mark.parametrize("name", BACKENDS)
def test_the_digest_is_that_of_the_release(portal, name):
    change = waiting_change(portal, name)

    assert (change.state, change.digest) == ("pending", OF_0_2_0[name])
