"""A rule for new proposals, and the mappings that are older than it."""

from contextlib import contextmanager
from unittest import mock

from portal.mappings.models import Delivery
from tests.api.client import Caller
from tests.changes.support import deliveries, refusal_of, warnings
from tests.support import documents

REWRITE = [{"regexp": {"source": "(.*)", "target": "$1_RO"}}]


def mistaken(**options):
    source = {"extract": {"key": "payments/${environment}/db"}, "rewrite": REWRITE}
    return documents.mapping(data=[], dataFrom=[source], **options)


@contextmanager
def before_the_rule():
    with (
        mock.patch("portal.policy.mappings.mistakes_through", return_value=[]),
        mock.patch("portal.changes.mistakes.mistakes_through", return_value=[]),
    ):
        yield


def test_a_stored_mapping_applies_back_unchanged_and_is_flagged(portal):
    assert refusal_of(portal.commit, mistaken()).code == "unknown-group"
    with before_the_rule():
        portal.commit(mistaken())
    written = list(Delivery.objects.values_list("spec", "version"))

    again = portal.commit(mistaken())
    portal.apply("admin", documents.backend(description="Plans every delivery again"))

    assert again.state == "unchanged"
    assert "Write ${1}_RO." in warnings(again)["unknown-group"]
    assert list(Delivery.objects.values_list("spec", "version")) == written
    assert deliveries() == {"dev-1": "pending"}


def test_it_can_be_narrowed_and_removed_and_not_spread(portal):
    with before_the_rule():
        portal.commit(mistaken(to=["dev", "prod"]))

    assert portal.commit(mistaken()).state == "committed"
    assert refusal_of(portal.commit, mistaken(to=["dev", "prod"])).code == "unknown-group"
    assert portal.commit_removal().state == "committed"


def test_a_change_that_was_waiting_still_approves_with_a_warning(portal):
    with before_the_rule():
        waiting = portal.apply("payments-editor", mistaken(to=["prod"]))

    approved = portal.approve("payments-approver", waiting)

    assert (approved.state, approved.digest) == ("committed", waiting.digest)
    assert "unknown-group" in warnings(approved)


def test_a_cluster_that_leaves_the_namespace_out_is_warned_of(portal):
    def scoped(name, *namespaces, **options):
        cluster = documents.cluster(name)
        cluster["spec"]["namespaces"] = namespaces
        return warnings(portal.apply("admin", cluster, **options))

    assert "out-of-scope" not in scoped("dev-2", "search")
    assert "payments on dev-2, so" in warnings(portal.commit(documents.mapping()))["out-of-scope"]
    for name in ("dev-1", "dev-3"):
        assert "deliver to payments on" in scoped(name, "search", dry_run=True)["out-of-scope"]
        assert "out-of-scope" not in scoped(name, "payments", dry_run=True)


def test_the_api_flags_a_stored_mapping(portal):
    with before_the_rule():
        portal.commit(mistaken(), documents.mapping("sound"))

    flawed, sound = Caller("payments-viewer").get("mappings/")["results"]

    assert [warning["code"] for warning in flawed["status"]["warnings"]] == ["unknown-group"]
    assert sound["status"]["warnings"] == []
