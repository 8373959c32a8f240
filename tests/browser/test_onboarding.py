"""An admin drafts tenants and adopts for all, and a team generates a password."""

import pytest
import yaml
from playwright.sync_api import expect

from portal.processes import wait_until
from syncapp.sandbox.api import resource_path
from tests.browser.browsing import add_cast, follow, press, serious_violations
from tests.reconcile.test_onboarding import fill
from tests.support import documents
from tests.support.processes import ApiClient, Installation


@pytest.fixture(scope="module")
def cluster(sandbox):
    cluster = sandbox.add_cluster("onboarding", garbage_collector=False)
    fill(cluster, sandbox.vault)
    yield cluster
    sandbox.remove_cluster("onboarding")


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium, cluster):
    installation = Installation(tmp_path_factory.mktemp("onboarding"), PORTAL_SYNC_INTERVAL="2")
    admin = ApiClient(installation.url, add_cast(installation, "create_token(SYSTEM, 'admin')[1]"))
    with installation.serving():
        admin.apply(
            documents.environment("prod", approvals=1),
            documents.cluster("prod-1", "prod", live=cluster),
        )
        wait_until(lambda: admin.get("inventory/external-secrets/")["count"] == 9, "the survey")
        installation.env |= {"PORTAL_URL": installation.url, "PORTAL_TOKEN": admin.token}
        yield installation


def test_from_the_inventory_to_adopted_and_on_to_a_generated_password(
    browsing, installation, cluster
):
    admin, approver = browsing.window("admin"), browsing.window("payments-approver")
    main = admin.get_by_role("main")
    admin.goto("/inventory/")
    follow(admin, "Draft tenants")
    admin.get_by_label("One tenant for each").select_option("team")
    press(admin, "Draft again")
    expect(main).to_contain_text("1 key that several teams read")
    box = admin.get_by_label("4 documents")
    assert installation.succeeds("draft", "--label", "team") == box.input_value()
    drafted = list(yaml.safe_load_all(box.input_value()))
    drafted[2]["spec"]["members"] = documents.tenant()["spec"]["members"]
    box.fill(yaml.dump_all(drafted))
    assert serious_violations(admin) == []
    press(admin, "See the plan")
    press(admin, "Propose")

    assert "Would propose 9 of 9" in installation.succeeds("adopt", "--dry-run")
    press(admin, "See the counts")
    expect(main).to_contain_text("9 ExternalSecrets can be adopted")
    assert serious_violations(admin) == []
    press(admin, "Propose for all tenants")
    expect(main).to_contain_text("Proposed 9 ExternalSecrets")
    approver.goto("/changes/")
    follow(approver, "Adopt 7 ExternalSecrets")
    press(approver, "Approve")
    expect(approver.get_by_role("main")).to_contain_text("7 synced")

    editor = browsing.window("payments-editor")
    editor.goto("/new/mapping/payments/")
    editor.get_by_label("Name", exact=True).fill("session")
    press(editor, "Add whole secret")
    editor.get_by_label("Or generate").select_option("password")
    expect(editor.get_by_role("main")).to_contain_text("gets its own value")
    press(editor, "Propose")
    expect(editor.get_by_role("main")).to_contain_text("Nothing changes until it is approved")
    approver.goto("/changes/")
    follow(approver, "Create mapping session")
    expect(approver.get_by_role("main")).to_contain_text("a generated password")
    press(approver, "Approve")
    editor.goto("/tenants/payments/mappings/session/")
    expect(editor.get_by_role("main")).to_contain_text("1 synced")
    expect(editor.get_by_role("main")).to_contain_text("To get a new value")

    # Full passes are four minutes apart, so a watch has seen this.
    collection = resource_path("generators.external-secrets.io/v1alpha1", "Password", "checkout")
    ours = f"{collection}?labelSelector=secret-portal/tenant"
    [generator] = cluster.api.items(ours)
    cluster.api.delete(f"{collection}/{generator['metadata']['name']}")
    wait_until(lambda: cluster.api.items(ours), "the generator's repair", timeout=20)
