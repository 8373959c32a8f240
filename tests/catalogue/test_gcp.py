"""Google's own library, against a local server that follows Secret Manager's REST reference."""

import re

import google.auth
import pytest
from google.oauth2.credentials import Credentials

from portal.catalogue.policies import policies_for
from syncapp.backends import gcp as provider
from tests.catalogue.servers import serving
from tests.catalogue.support import entries, refreshed, visit, warned
from tests.support import documents

NUMBER = "123456789012"
ENABLED, DISABLED = 1, 2  # The library asks for enums as integers.


class SecretManager:
    """It holds the caller to `permissions`, as IAM does."""

    def __init__(self):
        self.versions, self.paths, self.permissions = {}, [], set()
        self.fails_from, self.refuses_log_in = None, False

    def add(self, name, state=ENABLED):
        versions = self.versions.setdefault(name, [])
        version = f"projects/{NUMBER}/secrets/{name}/versions/{len(versions) + 1}"
        made = f"2025-01-{len(versions) + 1:02}T00:00:00.123456Z"
        versions.insert(0, {"name": version, "state": state, "createTime": made})

    def __call__(self, path, parameters, headers):
        self.paths.append(path)
        if path == "/token":
            if self.refuses_log_in:
                return 400, {"error": "invalid_grant", "error_description": "words of the service"}
            return 200, {"access_token": "issued", "expires_in": 3600}
        if headers["Authorization"] != "Bearer issued":
            return _error(401)
        match path.removeprefix("/v1/projects/acme-prod/").split("/"):
            case ["secrets"] if "secretmanager.secrets.list" in self.permissions:
                secrets = [{"name": f"projects/{NUMBER}/secrets/{name}"} for name in self.versions]
                return self._page("secrets", secrets, parameters)
            case ["secrets", name, "versions"] if "secretmanager.versions.list" in self.permissions:
                versions = self.versions.get(name)
                return (
                    _error(404)
                    if versions is None
                    else self._page("versions", versions, parameters)
                )
        return _error(403)

    def _page(self, field, items, parameters):
        start = int(parameters.get("pageToken", 0))
        end = start + int(parameters["pageSize"])
        if self.fails_from is not None and start >= self.fails_from:
            return _error(403)
        return 200, {field: items[start:end]} | (
            {"nextPageToken": str(end)} if end < len(items) else {}
        )


def _error(status):
    return status, {"error": {"code": status, "message": "words of the service"}}


@pytest.fixture
def gcp(portal, monkeypatch):
    service = SecretManager()
    with serving(service) as url:
        client = {"client_id": "portal", "client_secret": "own", "token_uri": f"{url}/token"}
        # The default chain could call a metadata address.
        explicit = lambda scopes: (Credentials(None, "refresh", **client), None)  # noqa: E731
        monkeypatch.setattr(google.auth, "default", explicit)
        monkeypatch.setattr(provider, "ENDPOINT", url)
        monkeypatch.setattr(provider, "PAGE_SIZE", 2)
        register(portal)
        [policy] = policies_for(portal.actor("admin"), "gcp")
        service.permissions = set(re.search(r"--permissions=(\S+)", policy.text)[1].split(","))
        yield service


def register(portal, number=NUMBER):
    backend = documents.backend(
        "gcp",
        provider="gcp-secret-manager",
        vault=None,
        gcp={"project": "acme-prod", "projectNumber": number},
        catalogue={"login": {"method": "ambient"}},
    )
    portal.apply(
        "admin", backend, documents.tenant(backends=[{"name": "gcp", "prefixes": ["pay_"]}])
    )


def mapping(name, key):
    return documents.mapping(name, backend="gcp", key=key)


def test_the_generated_role_lists_every_page_and_reads_no_value(gcp, portal):
    for number in range(5):
        gcp.add(f"pay_{number}")
    portal.commit(mapping("db", "pay_0"))

    assert visit("gcp").health == "ready"
    assert {key: entry.version for key, entry in entries("gcp").items() if entry.version} == {
        "pay_0": "1"
    }
    assert len(entries("gcp")) == 5
    assert gcp.permissions == {"secretmanager.secrets.list", "secretmanager.versions.list"}
    assert not [path for path in gcp.paths if ":access" in path]


def test_a_new_version_refreshes_and_a_disabled_one_is_a_warning(gcp, portal):
    gcp.add("pay_db")
    portal.commit(mapping("db", "pay_db"))
    visit("gcp")
    visit("gcp")
    assert refreshed() == []
    gcp.add("pay_db")
    visit("gcp")
    assert refreshed() == ["db@dev-1"]

    gcp.add("pay_db", DISABLED)
    visit("gcp")
    plan = portal.apply(
        "payments-editor", mapping("two", "pay_db"), mapping("typo", "pay_bd"), dry_run=True
    )
    assert refreshed() == []
    assert {"key-deleted", "key-missing"} <= warned(plan).keys()


def test_a_listing_that_breaks_off_drops_nothing(gcp):
    for number in range(4):
        gcp.add(f"pay_{number}")
    visit("gcp")
    gcp.fails_from = 2
    assert (visit("gcp").catalogue.error, len(entries("gcp"))) == ("access-denied", 4)


def test_each_failure_is_named_without_the_services_words(gcp, portal, monkeypatch, caplog):
    gcp.add("pay_db")
    register(portal, number="42")
    assert visit("gcp").catalogue.error == "wrong-account"
    gcp.refuses_log_in = True
    assert visit("gcp").catalogue.error == "credential-refused"
    monkeypatch.undo()
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/absent.json")
    assert visit("gcp").catalogue.error == "credential-missing"
    assert "words of the service" not in caplog.text
