"""The mapping editor shows a warning at its field, and asks before it commits in spite of one."""

import re

import pytest
from django.urls import reverse

from portal.catalogue.models import Entry
from portal.mappings.models import Mapping
from tests.catalogue.support import catalogued
from tests.support.documents import mapping
from tests.web.pages import client_of
from tests.web.scene import observe
from tests.web.test_editor import EDIT, FILLED, KEY, editor

PREVIEW = {"action": "preview"}
TYPO = FILLED | {KEY: "payments/dev/bd"}
PROPERTY = "spec.data[0].remoteRef.property"


@pytest.fixture
def listed(portal):
    catalogued(portal, {"payments/dev/db": {"fields": ["password"]}})
    return portal


def verdict(page):
    return re.match(r"Preview ?(\w+)", page.text)[1]


def at(page, field):
    slot = re.search(rf'id="{field}-warnings"[^>]*>(.*?)</div>', page.html, re.DOTALL)
    return slot[1] if slot else ""


def test_a_correct_mapping_is_valid_and_commits_at_once(listed):
    assert verdict(editor(listed).press("Propose", FILLED | PREVIEW)) == "valid"
    assert "Committed" in editor(listed).press("Propose", FILLED).text


@pytest.mark.parametrize(
    ("typed", "field", "text"),
    [
        (TYPO, "spec-data-0-remoteref-key", "had no key payments/dev/bd"),
        (FILLED | {PROPERTY: "pasword"}, "spec-data-0-remoteref-property", "has no field pasword"),
    ],
)
def test_a_typo_is_shown_at_its_field_and_needs_confirming(listed, typed, field, text):
    preview = editor(listed).press("Propose", typed | PREVIEW)
    assert (verdict(preview), text in at(preview, field)) == ("warning", True)
    assert preview.text.index(text) < preview.text.index("This replaces any Secret")
    page = editor(listed).press("Propose", typed)
    assert text in at(page, field)
    assert not Mapping.objects.exists()
    assert "Committed" in page.press("Confirm").text


def test_keys_that_could_not_be_checked_are_not_called_valid(listed):
    Entry.objects.update(described_at=None)
    assert verdict(editor(listed).press("Propose", FILLED | PREVIEW)) == "unchecked"


def test_confirm_commits_nothing_but_what_was_shown(listed):
    page = editor(listed).press("Propose", TYPO).press("Confirm", {KEY: "payments/dev/db"})
    assert not Mapping.objects.exists()
    Entry.objects.update(deleted=True)
    page = page.press("Confirm")
    assert "is deleted or scheduled for deletion" in page.text
    assert not Mapping.objects.exists()
    assert "Committed" in page.press("Confirm").text


def test_a_mapping_that_waits_for_review_is_proposed_with_its_warning(listed):
    typed = {KEY: "payments/prod/bd", "spec.destinations[0].environment": "prod"}
    page = editor(listed).press("Propose", FILLED | typed)
    assert page.path.startswith("/changes/")
    assert "had no key payments/prod/bd" in page.text


@pytest.mark.parametrize("edit", [{}, {"spec.description": "Only words"}])
def test_a_stored_typo_is_shown_before_any_delivery_changes(listed, edit):
    listed.commit(mapping(key="payments/dev/bd"))
    preview = editor(listed, EDIT).press("Propose", edit | PREVIEW)
    assert verdict(preview) == "warning"
    assert at(preview, "spec-data-0-remoteref-key").count("had no key") == 1


def test_without_a_catalogue_a_failure_is_shown_at_its_key_until_that_is_edited(portal):
    portal.commit(mapping(key="payments/dev/bd"))
    observe("failed", "key-missing", {"detail": "The backend has no secret payments/dev/bd."})
    page = editor(portal, EDIT)
    preview = page.press("Propose", PREVIEW)
    assert "This fails now in dev" in at(preview, "spec-data-0-remoteref-key")
    assert verdict(page.press("Propose", PREVIEW | {KEY: "payments/dev/db"})) == "valid"


def test_a_note_is_not_repeated_for_each_template(portal):
    portal.commit(mapping(target={"template": {"data": {"a": "1", "b": "2", "c": "3"}}}))
    preview = editor(portal, EDIT).press("Propose", PREVIEW | {"spec.refreshInterval": "2h"})
    assert (verdict(preview), preview.text.count("It must not be secret")) == ("valid", 1)


def test_fields_are_fetched_as_soon_as_their_key_is_typed(listed):
    def suggestions():
        query = {"field": PROPERTY, KEY: "payments/dev/db", "spec.backend": "vault"}
        url = reverse("web:key-suggestions", args=["payments"])
        return client_of(listed, "payments-editor").get(url, query)

    assert "HX-Trigger" not in suggestions()
    Entry.objects.update(described_at=None, fields=None)
    preview = editor(listed).press("Propose", PREVIEW | {KEY: "payments/${environment}/db"})
    assert (verdict(preview), Entry.objects.get().details_requested) == ("unfinished", True)
    assert "fields-awaited" in suggestions()["HX-Trigger"]
