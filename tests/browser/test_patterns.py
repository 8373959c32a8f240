"""A platform team gives every team a Secret, while namespaces come and go."""

import pytest
from playwright.sync_api import expect

from portal.processes import wait_until
from tests.browser.browsing import add_cast, follow, press, serious_violations
from tests.support import documents
from tests.support.namespaces import guest
from tests.support.processes import ApiClient, Installation

TEAMS = ["payments", *(f"team-{number}" for number in range(13))]


def create(cluster, name):
    metadata = {"name": name, "labels": {"pull": "yes"}}
    cluster.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


@pytest.fixture(scope="module")
def cluster(sandbox):
    cluster = sandbox.add_cluster("patterns")
    cluster.create_vault_store("vault")
    sandbox.vault.put("platform/prod/eu", {"password": "of the registry"})
    for name in TEAMS:
        create(cluster, name)
    yield cluster
    sandbox.remove_cluster("patterns")


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium, cluster):
    installation = Installation(tmp_path_factory.mktemp("patterns"))
    admin = ApiClient(installation.url, add_cast(installation, "create_token(SYSTEM, 'admin')[1]"))
    with installation.serving():
        admin.apply(
            documents.environment("dev"),
            documents.environment("prod", approvals=1),
            documents.backend(),
            documents.tenant(),
            guest(names=["platform"], environments=["prod"]),
            documents.cluster("prod-1", "prod", {"region": "eu"}, live=cluster),
        )
        wait_until(lambda: admin.get("clusters/prod-1/")["status"]["watched"], "the watch")
        yield installation


def test_one_grant_one_mapping_and_one_approval(browsing, installation, cluster):
    admin = browsing.window("admin")
    admin.goto("/tenants/platform/edit/")
    admin.get_by_label("Namespaces").fill("*")
    expect(admin.get_by_label("Only these Secrets")).to_have_value("pull, wildcard-*")
    press(admin, "Save")
    expect(admin.get_by_role("main")).to_contain_text("Kubernetes separates nothing")
    admin.get_by_role("button", name="Confirm").click()
    expect(admin.get_by_role("main")).to_contain_text("Committed")

    editor, approver = map(browsing.window, ("search-editor", "search-approver"))
    main = editor.get_by_role("main")
    editor.goto("/new/mapping/platform/")
    editor.get_by_label("Name", exact=True).fill("pull")
    editor.get_by_label("Key in the Secret").fill("password")
    editor.get_by_label("Backend key").fill("platform/prod/${labels.region}")
    editor.get_by_label("Property").fill("password")
    editor.get_by_label("Namespace").fill("*")
    editor.get_by_label("Labelled").fill("pull=yes")
    expect(main).to_contain_text("Matches 14 namespaces")
    assert serious_violations(editor) == []
    press(editor, "Propose")
    expect(main).to_contain_text("Nothing changes until it is approved")

    create(cluster, "team-late")
    approver.goto("/changes/")
    follow(approver, "Create mapping pull")

    def shows_the_late_one():
        approver.reload()
        return "Gives 15 namespaces" in approver.get_by_role("main").inner_text()

    wait_until(shows_the_late_one, "the plan to follow")
    press(approver, "Approve")
    editor.goto("/tenants/platform/mappings/pull/")
    expect(main).to_contain_text("15 synced")

    cluster.api.patch("/api/v1/namespaces/team-1", {"metadata": {"labels": {"pull": None}}})
    expect(main).to_contain_text("1 blocked")
    assert serious_violations(editor) == []
    team = browsing.window("payments-viewer")
    team.goto("/tenants/payments/")
    expect(team.get_by_role("main")).to_contain_text("Secret pull from platform")
