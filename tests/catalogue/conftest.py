import secrets

import pytest

from portal.catalogue.policies import policy_of
from portal.documents.parsing import parse_document
from tests.support import documents


class Engine:
    """A KV engine of its own in the sandbox's Vault, and the backend `vault` that names it."""

    def __init__(self, portal, vault, version="v2"):
        self.portal, self.vault, self.version = portal, vault, version
        self.mount = f"kv/{secrets.token_hex(4)}"
        options = {"type": "kv", "options": {"version": version[1]}}
        vault.request("POST", f"sys/mounts/{self.mount}", options)
        self.connection = {"server": vault.url, "mount": self.mount, "version": version}
        route = parse_document(documents.backend(vault=self.connection)).spec.route("")
        self.policy = policy_of(route).text
        self.token = vault.create_token(self.policy)

    def put(self, key, **fields):
        fields = fields or {"username": "app", "password": f"value-{secrets.token_hex(4)}"}
        if self.version == "v1":
            return self.vault.request("POST", f"{self.mount}/{key}", fields)
        return self.call("POST", f"data/{key}", {"data": fields})

    def call(self, method, path, body=None):
        return self.vault.request(method, f"{self.mount}/{path}", body)

    def register(self, login=None, connection=None, **settings):
        login = login or {"method": "token", "credential": self.token}
        backend = documents.backend(
            vault=self.connection | (connection or {}), catalogue={"login": login, **settings}
        )
        return self.portal.apply("admin", backend)


@pytest.fixture
def engine(portal, sandbox):
    return Engine(portal, sandbox.vault)


@pytest.fixture
def engine_v1(portal, sandbox):
    return Engine(portal, sandbox.vault, "v1")
