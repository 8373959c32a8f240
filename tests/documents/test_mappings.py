"""What a mapping may say, and the ExternalSecret that it becomes."""

import pytest

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.documents.rendering import render_spec
from tests.documents.support import codes, estate_granting, estate_of
from tests.support.documents import backend, mapping, tenant

REFERENCE = {"key": "payments/dev/db"}
ENTRY = {"secretKey": "a", "remoteRef": REFERENCE}


def templated(**template):
    return {"target": {"template": template}}


def annotated(key, value="x"):
    return templated(metadata={"annotations": {key: value}})


def finding(path):
    return mapping(data=[], dataFrom=[{"find": {"path": path, "name": {"regexp": "."}}}])


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"secretStoreRef": {"name": "other"}}, "forbidden-field"),
        ({"data": [ENTRY | {"sourceRef": {"storeRef": {"name": "other"}}}]}, "forbidden-field"),
        ({"dataFrom": [{"sourceRef": {"generatorRef": {"name": "a"}}}]}, "forbidden-field"),
        ({"dataFrom": [{"extract": REFERENCE, "rewrite": [{}]}]}, "invalid-value"),
        ({"target": {"manifest": {"kind": "ConfigMap"}}}, "forbidden-field"),
        (templated(templateFrom=[{"literal": "a: b"}]), "forbidden-field"),
        (templated(metadata={"finalizers": ["a"]}), "forbidden-field"),
        (templated(type="kubernetes.io/service-account-token"), "invalid-value"),
        (templated(type="bootstrap.kubernetes.io/token"), "invalid-value"),
        (templated(engineVersion="v1"), "invalid-value"),
        (templated(data={"a": '{{ getSecretKey "a" "b" "c" }}'}), "function-not-allowed"),
        (templated(data={"a": "AKIA" + "A" * 16}), "looks-like-credential"),
        (templated(metadata={"labels": {"a": "{{ .password }}"}}), "invalid-value"),
        (annotated("note", "{{ .password }}"), "template-in-metadata"),
        (annotated("kubernetes.io/service-account.name"), "reserved-metadata"),
        (annotated("reconcile.external-secrets.io/data-hash"), "reserved-metadata"),
        (annotated("secret-portal/installation"), "reserved-metadata"),
        (annotated("replicator.v1.mittwald.de/replicate-to"), "reserved-metadata"),
        (annotated("reflector.v1.k8s.emberstack.com/reflection-allowed"), "reserved-metadata"),
        ({"target": {"name": "sh.helm.release.v1.app.v1"}}, "protected-name"),
        ({"externalSecretName": "bootstrap-token-abcdef"}, "protected-name"),
        ({"target": {"creationPolicy": "Orphan", "deletionPolicy": "Delete"}}, "invalid-value"),
        ({"target": {"creationPolicy": "None", "deletionPolicy": "Merge"}}, "invalid-value"),
        ({"refreshInterval": "1s"}, "interval-too-short"),
        ({"refreshInterval": "1d"}, "invalid-duration"),
        ({"data": []}, "required"),
        ({"data": [ENTRY, ENTRY]}, "duplicate"),
        ({"data": [ENTRY] * 501}, "invalid-value"),
        ({"dataFrom": [{}]}, "invalid-value"),
        ({"backend": "other"}, "backend-not-granted"),
        ({"namespace": "search"}, "namespace-not-granted"),
        ({"namespace": "paymentsx"}, "namespace-not-granted"),
        ({"to": ["test"]}, "unknown-environment"),
        ({"key": "payments/prod/db"}, "key-not-granted"),
        (
            {
                "destinations": [
                    {"environment": "dev", "namespace": "payments", "cluster": "prod-1"}
                ]
            },
            "wrong-environment",
        ),
    ],
)
def test_refused(spec, code):
    assert code in codes(mapping(**spec))


@pytest.mark.parametrize(
    "spec",
    [
        annotated("reloader.stakater.com/match", "true"),
        templated(type="kubernetes.io/basic-auth"),
        templated(metadata={"labels": {"app.kubernetes.io/name": "a"}}),
        {"refreshInterval": "0"},
        {"namespace": "payments-jobs", "to": ["dev", "prod"]},
    ],
)
def test_accepted(spec):
    assert codes(mapping(**spec)) == []


@pytest.mark.parametrize("namespace", ["kube-system", "openshift-config", "external-secrets"])
def test_a_system_namespace_is_granted_only_by_name(namespace):
    def judge(name):
        estate = estate_of(tenant(namespaces=[{"environment": "dev", "names": [name]}]))
        return codes(mapping(namespace=namespace), estate)

    assert (judge("*"), judge(namespace)) == (["namespace-not-granted"], [])


def test_a_grant_can_be_limited_to_environments():
    estate = estate_granting(prefixes=["payments/"], environments=["prod"])
    assert codes(mapping(to=["prod"]), estate) == []
    assert codes(mapping(to=["dev"]), estate) == ["key-not-granted"]


def test_the_credential_of_any_backends_store_is_protected():
    estate = estate_of(tenant(), backend("second", protectedSecrets=["vault-token"]))
    assert codes(mapping(target={"name": "vault-token"}), estate) == ["protected-name"]


def test_find_needs_the_whole_store_and_its_own_permission():
    def judge(path="payments/", **grant):
        return codes(finding(path), estate_granting(**grant))

    assert judge(prefixes=["*"], allowFind=True) == []
    assert judge(prefixes=["*"]) == ["find-not-granted"]
    assert judge(prefixes=["payments/"], allowFind=True) == ["find-not-granted"]
    assert judge("../../other-mount", prefixes=["*"], allowFind=True) == ["invalid-key"]


def test_find_stays_out_of_the_parameters_that_aws_provides():
    estate = estate_granting("aws-parameter-store", prefixes=["*"], allowFind=True)
    assert codes(finding("/payments"), estate) == []
    assert codes(finding("/aws"), estate) == ["invalid-key"]


def rendered(document, environment="dev", **backend_spec):
    route = estate_of(backend(**backend_spec)).route("vault", environment)
    return render_spec(parse_document(document), route, Place(environment, "one", "payments"))


def test_the_store_comes_from_the_backend_and_there_is_always_a_template():
    assert rendered(mapping(description="Not for ESO")) == {
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"},
        "target": {"name": "db", "template": {}},
        "data": [
            {
                "secretKey": "password",
                "remoteRef": {"key": "secret/data/payments/dev/db", "property": "password"},
            }
        ],
    }


def test_an_environment_can_have_its_own_mount_and_store():
    override = {
        "vault": {"server": "https://prod.example", "mount": "kv/prod", "version": "v1"},
        "store": {"existing": {"kind": "SecretStore", "name": "prod"}},
    }
    spec = rendered(mapping(key="${cluster}/${namespace}"), "prod", environments={"prod": override})
    assert spec["secretStoreRef"] == {"kind": "SecretStore", "name": "prod"}
    assert spec["data"][0]["remoteRef"]["key"] == "kv/prod/one/payments"


def test_vault_metadata_is_read_by_the_short_key():
    document = mapping(data=[], dataFrom=[{"extract": REFERENCE | {"metadataPolicy": "Fetch"}}])
    assert rendered(document)["dataFrom"][0]["extract"]["key"] == "payments/dev/db"
