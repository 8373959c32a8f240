import json

from django.core import serializers
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.documents.fields import Ref
from portal.inventory import queries
from portal.inventory.findings import Assessor
from portal.inventory.models import Survey, UnmanagedSecret, UnmanagedStore
from portal.processes import wait_until
from tests.inventory.live import ARGO, adopt, plant, plant_synced, present, reasons, survey
from tests.reconcile.scopes import in_both_scopes
from tests.support.proxy import answer

AWS_KEY = "AKIA" + "A1B2" * 4


def codes(row):
    return [finding.code for finding in Assessor().findings(row)]


@in_both_scopes
def test_unmanaged_objects_get_the_diagnosis_of_deliveries(site):
    site.deliver("managed")
    plant_synced(site, "healthy", {"annotations": ARGO})
    plant(site, "no-key", dataFrom=[{"extract": {"key": f"{site.key}-absent"}}])
    plant(site, "no-store", secretStoreRef={"name": "absent"})
    expected = {
        "healthy": ("synced", ""),
        "no-key": ("failed", "key-missing"),
        "no-store": ("failed", "store-missing"),
    }
    wait_until(
        lambda: {name: (r.state, r.cause) for name, r in survey(site).items()} == expected,
        "the operator's verdicts",
        timeout=30,
    )
    assert survey(site)["healthy"].tracked_by == "Argo CD"
    store = UnmanagedStore.objects.get(name="vault", namespace="")
    assert (store.provider, store.health, codes(store)) == ("vault", "ready", ["open-to-all"])


def test_a_token_that_only_lists_is_enough_without_any_tenant(bare_site):
    site = bare_site
    for tenant in ("payments", "search"):
        site.portal.remove("admin", Ref("Tenant", tenant))
    plant(site)
    site.proxy.fault = lambda r: (
        answer(403) if r.is_write or "/externalsecrets/" in r.path or "/events" in r.path else None
    )
    row = survey(site)["db"]
    assert row in queries.secrets_for(site.portal.actor("auditor"))
    assert codes(row) == []
    assert site.proxy.writes == []


def test_adoption_says_when_the_token_may_only_list(bare_site):
    plant(bare_site)
    bare_site.proxy.fault = lambda r: answer(403) if "/externalsecrets/" in r.path else None
    assert reasons(adopt(bare_site)) == {"db": "permission-denied"}


def test_tools_are_told_by_their_marks(bare_site):
    marks = {
        "flux": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}},
        "helm": {"annotations": {"meta.helm.sh/release-name": "shop"}},
        "chart-label": {"labels": {"app.kubernetes.io/instance": "shop"}},
        "portal": {"labels": {"secret-portal/installation": "another"}},
    }
    for name, metadata in marks.items():
        plant(bare_site, name, metadata)
    plant(bare_site, "old-argo", marks["chart-label"], by="argocd-controller")
    assert {name: row.tracked_by for name, row in survey(bare_site).items()} == {
        "flux": "Flux",
        "helm": "Helm",
        "chart-label": "",
        "portal": "Another portal",
        "old-argo": "Argo CD",
    }


def test_only_references_are_stored(site):
    template = {"data": {"plain": "hunter2", "aws": AWS_KEY, "bad": "{{ .absent }}"}}
    metadata = {"annotations": {"note": "correct-horse"}}
    plant(site, "literal", metadata, target={"template": template})
    plant(site, "pasted", dataFrom=[{"extract": {"key": AWS_KEY}}])
    providers = {
        "inline": {"fake": {"data": [{"key": "k", "value": "swordfish"}]}},
        "userinfo": {"vault": {"server": "http://me:opensesame@127.0.0.1:1", "path": "kv"}},
    }
    for name, provider in providers.items():
        store = {
            "apiVersion": site.cluster.eso_api_version,
            "kind": "SecretStore",
            "metadata": {"name": name, "namespace": site.namespace},
            "spec": {"provider": provider, "controller": "nobody"},
        }
        site.cluster.api.create(store)
    wait_until(lambda: survey(site)["literal"].cause == "template-error", "the template to fail")
    adoption = adopt(site)

    assert reasons(adoption) == dict.fromkeys(["literal", "pasted"], "looks-like-credential")
    rows = [*present(site), *UnmanagedStore.objects.all(), adoption, *adoption.items.all()]
    stored = serializers.serialize("json", rows) + json.dumps(site.portal.events())
    for text in ("hunter2", AWS_KEY, "correct-horse", "swordfish", "opensesame", ".absent"):
        assert text not in stored
    assert codes(survey(site)["literal"]) == ["credential-in-spec"]
    assert codes(UnmanagedStore.objects.get(name="inline")) == ["inline-values"]


def test_findings_that_the_objects_decide(bare_site):
    site = bare_site
    source = {"secret": {"name": "other", "items": [{"key": "k"}]}}
    plant(site, "url", target={"template": {"data": {"url": "postgres://app:swordfish@db"}}})
    plant(site, "reader", target={"template": {"templateFrom": [source]}})
    generator = {"generatorRef": {"kind": "Password", "name": "p"}}
    plant(site, "generated", dataFrom=[{"sourceRef": generator}])
    plant(site, "first", target={"name": "shared"})
    plant(site, "second", target={"name": "shared"})
    assert {name: codes(row) for name, row in survey(site).items()} == {
        "url": ["credential-in-spec"],
        "reader": ["reads-other-objects"],
        "generated": ["generator"],
        "first": ["shared-secret"],
        "second": ["shared-secret"],
    }


def test_a_quiet_survey_writes_only_its_time(bare_site):
    plant(bare_site)
    first = survey(bare_site)["db"]
    with CaptureQueriesContext(connection) as quiet:
        assert survey(bare_site)["db"].first_seen_at == first.first_seen_at
    writes = [q["sql"] for q in quiet if not q["sql"].startswith("SELECT")]
    assert not [sql for sql in writes if "inventory_unmanaged" in sql]

    bare_site.edit({"spec": {"target": {"name": "renamed"}}})
    edited = survey(bare_site)["db"]
    assert (edited.id, edited.secret_name) == (first.id, "renamed")


def test_rows_say_how_they_ended(bare_site):
    site = bare_site
    for name in ("deleted", "unwatched"):
        plant(site, name)
    survey(site)
    site.cluster.api.delete(site.path("deleted"))
    survey(site)
    site.register(namespaces=["default"])
    assert survey(site) == {}
    ended = UnmanagedSecret.objects.filter(namespace=site.namespace).exclude(ended_at=None)
    endings = dict(ended.values_list("name", "ending"))
    assert endings == {"deleted": "deleted", "unwatched": "out-of-sight"}

    site.register()
    assert list(survey(site)) == ["unwatched"]
    site.portal.remove("admin", Ref("Cluster", "dev-1"))
    assert survey(site) == {}
    assert not Survey.objects.exists()


def test_a_failed_survey_ends_nothing_and_shows_nothing_green(site):
    plant_synced(site)
    survey(site)
    admin = site.portal.actor("admin")
    shown = queries.secrets_for(admin).filter(namespace=site.namespace)
    assert shown.get().shown_state == "synced"

    site.proxy.fault = lambda request: answer(500) if request.lists_objects else None
    assert list(survey(site)) == ["db"]
    assert shown.all().get().shown_state == "unreachable"
    assert "answered with an error" in queries.coverage_for(admin)[0]["gap"]

    site.proxy.fault = lambda request: (
        answer(403) if "clustersecretstores" in request.path else None
    )
    survey(site)
    assert shown.all().get().shown_state == "synced"
    assert "ClusterSecretStore" in queries.coverage_for(admin)[0]["gap"]


def test_a_delivery_whose_marks_were_stripped_is_not_unmanaged(pushed):
    pushed.edit({"metadata": {"labels": None}})
    assert survey(pushed) == {}
