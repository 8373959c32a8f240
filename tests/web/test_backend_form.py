"""The backend's form uses what is typed into it, or says why it cannot."""

import pytest

from portal.fleet.models import Backend
from tests.support import documents
from tests.web.pages import visit

EDIT = "/backends/vault/edit/"
OVERRIDE = "spec.environments[0].value"


def form(portal):
    return visit(portal, "admin", EDIT)


def stored():
    return Backend.objects.get().document["spec"]


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ({"spec.store.managed.authMount": "k8s"}, "Vault log-in mount: This is for a managed"),
        ({"spec.store.managed.oidcIssuers": "a=b"}, "OIDC issuers: This is for a managed"),
        (
            {f"{OVERRIDE}.store.managed.controllerClass": "blue"},
            "Controller class of override 1: This is for a managed",
        ),
        (
            {"spec.store.managed": "on", "spec.store.existing.name": "other"},
            "Store name: This is for an existing",
        ),
        ({"spec.catalogue.interval": "10m"}, "List every: This is for a catalogue"),
    ],
)
def test_text_that_would_not_count_is_kept_and_refused(portal, typed, error):
    page = form(portal).press("Add override").press("Add override", typed)
    page = page.press("Remove override 2").press("Save").press("Save")
    assert error in page.text
    assert typed.items() <= page.values.items()
    assert Backend.objects.get().revision == 1


def test_turning_the_switch_on_then_uses_that_text(portal):
    page = form(portal).press("Save", {"spec.store.managed.authMount": "k8s"})
    page.press("Save", {"spec.store.managed": "on"})
    assert stored()["store"] == {"managed": {"authMount": "k8s"}}


def test_a_credential_without_a_log_in_is_refused_and_not_shown(portal):
    page = form(portal).press("Save", {"spec.catalogue.login.credential": "typed-only-once"})
    assert "Credential: This is for a catalogue" in page.text
    assert "typed-only-once" not in page.html


def test_no_catalogue_removes_the_catalogue(portal):
    catalogue = {"login": {"method": "kubernetes", "role": "portal"}, "interval": "10m"}
    portal.apply("admin", documents.backend(catalogue=catalogue))
    page = form(portal).press("Save", {"spec.catalogue.login.method": ""})
    assert "Committed" in page.text
    assert "catalogue" not in stored()


@pytest.mark.parametrize(
    ("field", "text", "missing"),
    [
        ("vault.server", "https://other.example", "Mount"),
        ("aws.region", "eu-west-1", "AWS account"),
        ("store.existing.name", "other", "Store kind"),
    ],
)
def test_an_incomplete_override_names_the_field_that_it_lacks(portal, field, text, missing):
    page = form(portal).press("Add override").press("Save", {f"{OVERRIDE}.{field}": text})
    assert f"{missing} of override 1: This field is required" in page.text


def test_an_example_does_not_look_like_a_default(portal):
    assert 'value="secret" placeholder="e.g. secret"' in form(portal).html
