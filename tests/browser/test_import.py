"""The Import page keeps its input in the browser, where the server must not send it back."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.browsing import add_cast, press, serious_violations
from tests.convert.support import external_secret
from tests.support import documents
from tests.support.processes import ApiClient, Installation

SECRET = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "hunter2"}}


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium):
    installation = Installation(tmp_path_factory.mktemp("import"))
    admin = ApiClient(installation.url, add_cast(installation, "create_token(SYSTEM, 'admin')[1]"))
    with installation.serving():
        environments = map(documents.environment, ("dev", "prod"))
        admin.apply(*environments, documents.backend(), documents.tenant())
        yield installation


def test_an_error_keeps_the_input_and_back_resends_nothing(browsing):
    page = browsing.window("payments-editor")
    main, text = page.get_by_role("main"), yaml.dump_all([external_secret(namespace=None), SECRET])
    upload = yaml.dump(external_secret("cache")).encode()
    page.goto("/import/")
    page.get_by_label("Pasted manifests").fill(text)
    page.get_by_label("Upload").set_input_files(
        {"name": "cache.yaml", "mimeType": "application/yaml", "buffer": upload}
    )

    with page.expect_response("**/import/") as answer:
        press(page, "Preview")
    expect(main).to_contain_text("Give one in the field Namespace")
    expect(page.get_by_label("Pasted manifests")).to_have_value(text)
    assert "hunter2" not in answer.value.text() + page.evaluate("JSON.stringify(sessionStorage)")
    assert serious_violations(page) == []

    page.get_by_label("Namespace").fill("payments")
    press(page, "Preview")
    expect(main).to_contain_text("Converted 2 of 2")
    press(page, "See the plan")
    expect(main).to_contain_text("Create 2 mappings")

    methods = []
    page.on("request", lambda request: methods.append(request.method))
    page.reload()
    expect(main).to_contain_text("Create 2 mappings")
    page.go_back()
    expect(page.get_by_role("heading", name="Import", exact=True)).to_be_visible()
    assert set(methods) == {"GET"}
