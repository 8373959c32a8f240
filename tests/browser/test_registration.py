"""The wizard, against `secret-portal serve` and a real API server."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.browsing import add_cast, follow, press, serious_violations
from tests.clusters.support import kubeconfig
from tests.support import documents
from tests.support.processes import ApiClient, Installation


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium):
    installation = Installation(tmp_path_factory.mktemp("registration"))
    token = add_cast(installation, "create_token(SYSTEM, 'admin')[1]")
    with installation.serving():
        ApiClient(installation.url, token).apply(documents.environment("dev"))
        yield installation


def test_an_admin_registers_a_cluster_and_sees_its_posture(browsing, live_cluster):
    page = browsing.window("admin")
    page.goto("/clusters/")
    follow(page, "Register a cluster")
    page.get_by_label("Only these namespaces").press_sequentially("payments", delay=100)
    expect(page.locator("#roles")).to_contain_text("namespace: payments")
    press(page, "Next: connect")

    address = {"server": live_cluster.server, "certificate-authority-data": live_cluster.ca_data}
    file = yaml.safe_dump(kubeconfig(address, {"exec": {"command": "login"}}, ("prod", "dev")))
    page.get_by_label("Name", exact=True).fill("dev-1")
    page.get_by_label("Token").fill(live_cluster.portal_token)
    upload = {"name": "config", "mimeType": "text/plain", "buffer": file.encode()}
    page.get_by_label("Kubeconfig").set_input_files(upload)
    press(page, "Register")
    page.get_by_label("Context").select_option("dev")
    assert live_cluster.portal_token not in page.content()
    assert serious_violations(page) == []
    press(page, "Register")

    # The token is bound in the whole cluster, which is more than this scope needs.
    expect(page.get_by_text("create externalsecrets in the whole cluster")).to_be_visible()
    page.goto("/clusters/dev-1/access/")
    expect(page.locator("#policy")).to_contain_text("secret-portal-sandbox")
