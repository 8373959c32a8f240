"""Microsoft's own libraries, against a local server that follows Entra's and Key Vault's REST."""

import ssl
import uuid

import pytest
from azure.keyvault.secrets._shared import HttpChallengeCache

from syncapp.sandbox.certificates import new_serving_certificate
from tests.catalogue.servers import serving
from tests.catalogue.support import entries, refreshed, visit, warned
from tests.support import documents

TENANT, CLIENT = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
PAGE_SIZE = 2


class KeyVault:
    """As an identity with the role Key Vault Reader sees it."""

    url = ""
    client_secret = "the-client-secret"

    def __init__(self):
        self.versions, self.refused, self.fails_from = {}, [], None

    def add(self, name, created=1_700_000_000, *, enabled=True):
        version = {"id": f"{self.url}/secrets/{name}/{uuid.uuid4().hex}"}
        version["attributes"] = {"enabled": enabled, "created": created, "updated": created}
        self.versions.setdefault(name, []).insert(1, version)  # They come in no order.

    def __call__(self, path, parameters, headers):
        if path.startswith(f"/{TENANT}/"):
            return self._entra(path, parameters)
        if headers["Authorization"] != "Bearer issued":
            # The library holds the resource to be a parent domain of the vault's.
            resource = self.url.replace("127.", "")
            challenge = f'Bearer authorization="{self.url}/{TENANT}", resource="{resource}"'
            return 401, {}, ("WWW-Authenticate", challenge)
        match path.strip("/").split("/"):
            case ["secrets"]:
                secrets = [
                    {"id": f"{self.url}/secrets/{name}", "attributes": {}} for name in self.versions
                ]
                return self._page(path, secrets, parameters)
            case ["secrets", name, "versions"]:
                found = (
                    some for known, some in self.versions.items() if known.lower() == name.lower()
                )
                return self._page(path, next(found, []), parameters)
        self.refused.append(path)
        return 403, {"error": {"code": "Forbidden", "message": "words of the service"}}

    def _entra(self, path, parameters):
        root = f"{self.url}/{TENANT}"
        if path.endswith("openid-configuration"):
            endpoints = {
                f"{n}_endpoint": f"{root}/oauth2/v2.0/{n}" for n in ("authorization", "token")
            }
            return 200, endpoints | {"issuer": f"{root}/v2.0"}
        proof = parameters.get("client_secret") or parameters.get("client_assertion")
        if (parameters["client_id"], proof) != (CLIENT, self.client_secret):
            return 401, {"error": "invalid_client", "error_description": "words of the service"}
        return 200, {"access_token": "issued", "token_type": "Bearer", "expires_in": 3600}

    def _page(self, path, items, parameters):
        start = int(parameters.get("$skiptoken", 0))
        if self.fails_from is not None and start >= self.fails_from:
            return 403, {"error": {"code": "Forbidden", "message": "words of the service"}}
        end = start + PAGE_SIZE
        link = f"{self.url}{path}?api-version={parameters['api-version']}&$skiptoken={end}"
        return 200, {"value": items[start:end], "nextLink": link if end < len(items) else None}


@pytest.fixture
def azure(portal, monkeypatch, tmp_path):
    certificate, tls = new_serving_certificate("vault"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "pair.pem").write_text(certificate.certificate_pem + certificate.key_pem)
    (tmp_path / "ca.pem").write_text(certificate.ca_pem)
    tls.load_cert_chain(tmp_path / "pair.pem")
    vault = KeyVault()
    with serving(vault, tls) as vault.url:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", vault.url)
        register(portal, vault)
        yield vault
    HttpChallengeCache.clear()


def register(portal, vault, **login):
    login = login or {"method": "client-secret", "role": CLIENT, "credential": vault.client_secret}
    backend = documents.backend(
        "azure",
        provider="azure-key-vault",
        vault=None,
        azure={"vaultUrl": vault.url, "tenantId": TENANT},
        catalogue={"login": login},
    )
    portal.apply(
        "admin", backend, documents.tenant(backends=[{"name": "azure", "prefixes": ["pay--"]}])
    )


def mapping(name, key):
    return documents.mapping(name, backend="azure", key=key)


def test_a_reader_lists_every_page_and_asks_for_no_value(azure, portal):
    for number in range(5):
        azure.add(f"Pay--{number}")
    portal.commit(mapping("db", "secret/PAY--0"))

    assert visit("azure").health == "ready"
    assert sorted(entries("azure")) == [f"pay--{number}" for number in range(5)]
    assert len(entries("azure")["pay--0"].version) == 32
    assert azure.refused == []
    keys = {"a": "cert/pay--1", "b": "key/pay--signing", "c": "pay--absent"}
    plan = portal.apply("payments-editor", *(mapping(*pair) for pair in keys.items()), dry_run=True)
    assert [w["document"] for w in plan.warnings if w["code"] == "key-missing"] == [
        "Mapping payments/c"
    ]


def test_each_new_version_refreshes_and_a_disabled_one_is_a_warning(azure, portal):
    azure.add("pay--db")
    portal.commit(mapping("db", "pay--DB"))
    visit("azure")
    visit("azure")
    assert refreshed() == []
    for created in (1_700_000_000, 1_800_000_000):  # The first is made in the same second.
        azure.add("pay--db", created)
        visit("azure")
        assert refreshed() == ["db@dev-1"]

    azure.add("pay--db", 1_900_000_000, enabled=False)
    visit("azure")
    assert "key-deleted" in warned(
        portal.apply("payments-editor", mapping("two", "pay--db"), dry_run=True)
    )


def test_a_pod_logs_in_with_its_workload_identity(azure, portal, monkeypatch, tmp_path):
    monkeypatch.delenv("AZURE_FEDERATED_TOKEN_FILE", raising=False)
    register(portal, azure, method="ambient")
    assert visit("azure").catalogue.error == "credential-missing"

    (tmp_path / "token").write_text(azure.client_secret)
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AZURE_CLIENT_ID", CLIENT)
    assert visit("azure").health == "ready"


def test_a_listing_that_breaks_off_drops_nothing(azure):
    for number in range(4):
        azure.add(f"pay--{number}")
    visit("azure")
    azure.fails_from = 2
    assert (visit("azure").catalogue.error, len(entries("azure"))) == ("access-denied", 4)


def test_a_refused_secret_is_named_without_the_services_words(azure, portal, caplog):
    register(portal, azure, method="client-secret", role=CLIENT, credential="mistyped")

    assert visit("azure").catalogue.error == "credential-refused"
    assert "words of the service" not in caplog.text
