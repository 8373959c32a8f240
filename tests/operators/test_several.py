"""Several operators in one cluster, and what their profiles mean for tenants."""

import pytest

from portal.documents.fields import Ref
from portal.posture import queries
from portal.refusals import Refusal
from tests.clusters.support import observe_posture
from tests.operators.support import ADDITIONAL, profile
from tests.support import documents

RELOADER = {"reloader": {"enabled": True, "releaseName": "reloader"}}
SEEN = {"namespace": "external-secrets", "name": "external-secrets"}


def attach(portal, *profiles, **options):
    names = [document["metadata"]["name"] for document in profiles]
    cluster = documents.cluster("dev-1", operatorProfiles=names)
    return portal.apply("admin", cluster, *profiles, **options)


def refusal(action):
    with pytest.raises(Refusal) as refused:
        action()
    return [(p.document, p.field, p.code) for p in refused.value.problems]


def warned(change):
    return [warning["code"] for warning in change.warnings]


@pytest.mark.parametrize(
    ("second", "field", "code"),
    [
        ({"primary": True}, "primary", "second-primary"),
        ({"controllerClass": None}, "controllerClass", "class-clash"),
        ({"releaseName": "external-secrets"}, "releaseName", "release-clash"),
        (RELOADER, "reloader.releaseName", "release-clash"),
        ({"namespace": "external-secrets"}, "namespace", "namespace-clash"),
    ],
)
def test_an_edit_that_makes_two_profiles_clash_is_refused(portal, second, field, code):
    attach(portal, profile(**RELOADER), profile("extra", **ADDITIONAL))
    edit = profile("extra", **ADDITIONAL | second)
    assert refusal(lambda: portal.apply("admin", edit)) == [
        ("OperatorProfile extra", f"spec.{field}", code)
    ]


def test_two_primaries_are_refused_only_in_one_cluster(portal):
    portal.apply("admin", profile("one"), profile("two"))
    both = documents.cluster("dev-1", operatorProfiles=["one", "two"])
    assert refusal(lambda: portal.apply("admin", both)) == [
        ("Cluster dev-1", "spec.operatorProfiles", "second-primary")
    ]


def test_an_attached_profile_must_exist(portal):
    attach(portal, profile())
    misspelt = documents.cluster("dev-1", operatorProfiles=["mian"])
    assert refusal(lambda: portal.apply("admin", misspelt))[0][2] == "unknown-profile"
    assert refusal(lambda: portal.remove("admin", Ref("OperatorProfile", "main")))[0][2] == "in-use"


def test_a_token_that_the_primarys_webhook_lacks_gets_a_warning(portal):
    extra = profile("extra", trustedProfileToken=True, **ADDITIONAL)
    assert "webhook-lacks-token" in warned(attach(portal, profile(), extra, dry_run=True))
    with_token = profile(trustedProfileToken=True)
    assert "webhook-lacks-token" not in warned(attach(portal, with_token, extra, dry_run=True))


def test_a_cluster_with_no_primary_gets_a_warning(portal):
    extra = profile("extra", **ADDITIONAL)
    assert "no-primary" in warned(attach(portal, extra, dry_run=True))
    assert "no-primary" not in warned(attach(portal, profile(), extra, dry_run=True))


@pytest.mark.parametrize(
    ("extra", "seen", "store_class", "expected"),
    [
        (None, None, None, []),
        (None, [SEEN], None, []),
        (None, [SEEN | {"name": "renamed"}], None, []),
        (None, [SEEN | {"running": False}], None, ["no-instance"]),
        (None, None, "payments", ["no-instance"]),
        ({}, None, "payments", []),
        ({}, [SEEN], None, ["two-instances"]),
        ({"scopedNamespace": "search"}, None, None, []),
        ({"scopedNamespace": "search"}, None, "payments", ["no-instance"]),
    ],
)
def test_an_attached_profile_is_a_known_instance(portal, extra, seen, store_class, expected):
    attach(portal, profile(), *([] if extra is None else [profile("extra", **ADDITIONAL | extra)]))
    observe_posture("dev-1", instances=seen)
    grant = {
        "name": "own",
        "prefixes": ["payments/${environment}/"],
        "identity": {"role": "payments", "serviceAccount": "eso"},
        "controllerClass": store_class,
    }
    backend = documents.backend("own", store={"managed": {}})
    portal.apply("admin", backend, documents.tenant(backends=[grant]))
    plan = portal.apply("payments-editor", documents.mapping(backend="own"), dry_run=True)
    assert [code for code in warned(plan) if "instance" in code] == expected


def test_a_pattern_never_matches_a_profiles_namespace(portal):
    mapping = documents.mapping(namespace="payments-eso")
    assert portal.apply("payments-editor", mapping, dry_run=True).state == "planned"
    assert "operator-namespace" in warned(portal.apply("admin", profile(namespace="payments-eso")))
    assert (
        refusal(lambda: portal.apply("payments-editor", mapping))[0][2] == "namespace-not-granted"
    )

    by_name = [{"environment": "dev", "names": ["payments", "payments-*", "payments-eso"]}]
    change = portal.apply("admin", documents.tenant(namespaces=by_name))
    assert change.flags == ["Tenant payments grants the namespace payments-eso in dev."]
    assert portal.apply("payments-editor", mapping).state == "committed"


def test_freeing_a_profiles_namespace_widens_access(portal):
    portal.apply("admin", profile(namespace="payments-eso"))
    assert portal.apply("admin", profile(namespace="payments-eso", concurrent=2)).flags == []
    assert "payments-eso" in portal.apply("admin", profile(), dry_run=True).flags[0]
    assert "payments-eso" in portal.remove("admin", Ref("OperatorProfile", "main")).flags[0]


def test_roles_and_the_admission_policy_know_an_attached_profiles_namespace(portal):
    attach(portal, profile(namespace="payments-eso"))
    observe_posture("dev-1")
    admin = portal.actor("admin")
    assert "payments-eso" in queries.registration_of(admin, "dev-1").operator_namespaces
    policy = queries.admission_policy_for(admin, "dev-1")[0]["spec"]
    assert "system:serviceaccounts:payments-eso" in policy["variables"][1]["expression"]
    assert policy["matchConditions"][0]["expression"].endswith('"payments-eso"]))')
