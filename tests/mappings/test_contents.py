"""The record of what each Secret may hold, as commits and people write it."""

import pytest
from django.utils import timezone

from portal.catalogue.uses import key_named
from portal.changes import break_glass
from portal.documents.fields import Ref
from portal.mappings import contents
from portal.mappings.attesting import attest_gone
from portal.mappings.models import Delivery, Exposure, KeyReference, SecretContent
from portal.mappings.queries import tallies_for
from portal.refusals import Conflict, Forbidden, Malformed
from tests.api.client import Caller
from tests.audit.support import rows
from tests.support.documents import backend, environment, mapping, tenant
from tests.support.fixtures_portal import SYSTEM
from tests.web.pages import visit
from tests.web.scene import observe

KEY = "payments/dev/db"


def reading(key, *fields, **reference):
    return [
        {"secretKey": field, "remoteRef": {"key": key, "property": field, **reference}}
        for field in fields
    ]


def confirm_removals():
    ended = observe("removed", seen={"ended_at": timezone.now()}, removal__isnull=False)
    contents.note_ended({d: d.removal.keeps_secret for d in ended}, timezone.now())


@pytest.fixture
def copy(portal):
    portal.commit(mapping())
    portal.commit_removal()
    confirm_removals()
    return Delivery.objects.get()


def test_it_grows_with_deliveries_plus_keys_even_where_each_has_keys_of_its_own(portal):
    data = [
        {
            "secretKey": f"k{n}",
            "remoteRef": {"key": f"payments/prod/${{cluster}}/${{namespace}}/{n}"},
        }
        for n in range(50)
    ]
    destinations = [{"environment": "prod", "namespace": f"payments-{n}"} for n in range(10)]

    portal.commit(mapping(data=data, destinations=destinations))

    assert (SecretContent.objects.count(), KeyReference.objects.count()) == (20, 50)
    assert Exposure.objects.count() == 1000
    [use] = key_named(SYSTEM, "vault", "payments/prod/prod-us-1/payments-7/49").uses
    assert (use.exposure.cluster.name, use.exposure.namespace) == ("prod-us-1", "payments-7")


def test_each_field_names_who_allowed_it(portal):
    key, both = "payments/prod/db", ("password", "root-password")
    portal.apply("admin", environment("prod", 1, breakGlass=["payments-editor"]))
    portal.commit(mapping(to=["prod"], data=reading(key, "password", "username")))
    change = portal.apply("payments-editor", mapping(to=["prod"], data=reading(key, *both)))
    break_glass.break_glass(
        portal.actor("payments-editor"), change.id, change.digest, reason="Down"
    )

    found = rows(portal, "exposure", "auditor", cluster="prod-eu-1")

    names = ("fields", "approvers", "break_glass_by", "ended_by_change_id")
    assert sorted(tuple(row[name] for name in names) for row in found) == [
        (["password"], ["payments-approver"], None, None),
        (["root-password"], [], "payments-editor", None),
        (["username"], ["payments-approver"], None, str(change.id)),
    ]


def test_a_field_that_returns_before_it_has_left_keeps_its_date(portal):
    first = portal.commit(mapping(data=reading(KEY, "a", "b", version="3")))
    portal.commit(mapping(data=reading(KEY, "c")))
    portal.commit(mapping(data=reading(KEY, "a", version="3")))

    [wanted] = Exposure.objects.filter(ended_by=None)
    assert (wanted.fields, wanted.versions, wanted.authorised_by) == (["a"], ["3"], first.id)
    assert sorted(e.fields for e in Exposure.objects.exclude(ended_by=None)) == [["b"], ["c"]]


def test_a_person_attests_that_a_copy_is_gone(portal, copy):
    before = timezone.now()
    page = visit(portal, "payments-editor", f"/deliveries/{copy.id}/attest-gone/?secret=db")
    assert KEY in page.text

    page = page.press("Attest", {"reason": "Deleted with kubectl"})

    assert "No retained copies" in page.text
    [use] = Caller("admin").list("backends/vault/key/uses/", key=KEY)
    assert (use["progress"], use["obstacle"].split()[0]) == ("attested", "payments-editor")
    assert not Caller("admin").get("backends/vault/key/", key=KEY)["clusters"][0]["confirmed"]
    [event] = portal.events(action="delivery.attest-gone")
    assert (event["tenant"], event["reason"]) == ("payments", "Deleted with kubectl")
    assert rows(portal, "exposure", "auditor") == []
    [then] = rows(portal, "exposure", "auditor", as_of=before.isoformat())
    assert (then["status"], then["attested_by"]) == ("retained-copy", "payments-editor")


def test_an_attestation_needs_a_person_a_reason_and_a_copy(portal, copy):
    editor = portal.actor("payments-editor")
    for actor, name, reason, refusal in (
        (SYSTEM, "", "Gone", Forbidden),
        (portal.actor("payments-viewer"), "", "Gone", Forbidden),
        (editor, "", " ", Malformed),
        (editor, "another", "Gone", Conflict),
    ):
        with pytest.raises(refusal):
            attest_gone(actor, copy.id, name, reason=reason)
    api = Caller("payments-editor")
    assert len(api.list("exposures/", retained="true")) == 1

    api.post(f"deliveries/{copy.id}/attest-gone/", {"reason": "Gone", "secretName": "db"})

    assert [row["goneBecause"] for row in api.list("exposures/")] == ["attested"]


def test_a_namesake_sees_nothing_that_a_removed_tenant_left(portal, copy):
    portal.commit(mapping("unfinished"))
    portal.remove("admin", Ref("Tenant", "payments"), "keep")
    portal.apply("admin", tenant("payments"))
    owner = Caller("payments-owner")

    for path in (
        "exposures/",
        "deliveries/?include_ended=true",
        f"backends/vault/key/uses/?key={KEY}",
    ):
        assert (owner.list(path), bool(Caller("auditor").list(path))) == ([], True)
    for path in (f"deliveries/{copy.id}/", "tenants/payments/mappings/unfinished/"):
        assert owner.request("GET", path).status_code == 404
    assert not tallies_for(portal.actor("payments-owner"))


def test_a_changed_mount_is_named_in_the_plan(portal):
    portal.commit(mapping())

    change = portal.apply(
        "admin", backend(vault={"server": "https://vault.example", "mount": "kv"})
    )

    assert (
        f"the key {KEY} from https://vault.example/kv, and takes away the key {KEY} from "
        "https://vault.example/secret"
    ) in visit(portal, "admin", f"/changes/{change.id}/").text
