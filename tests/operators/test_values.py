"""Helm values, against the charts' own schema and values files."""

import json

import jsonschema
import pytest
import yaml

from portal.documents.parsing import parse_document
from portal.documents.problems import InvalidDocuments
from tests.operators.support import DIGEST, EVERYTHING, THE_REST, installation, profile
from tests.support.documents import shared_file

PROFILES = [{"reloader": {"enabled": True}}, EVERYTHING, THE_REST]
# Below these, the names are the user's own.
OPEN_MAPS = {"reloader.deployment.labels"}
# The values file shows this one only in a comment.
COMMENTED = {"image.digest"}


def values(**spec):
    return [yaml.safe_load(release.values_yaml) for release in installation(**spec).releases]


def components(eso):
    return [eso, eso["webhook"], eso["certController"]]


def unread_keys(given, defaults, above=""):
    for key, value in given.items():
        path = above + key
        if key not in defaults:
            yield path
        elif isinstance(value, dict) and defaults[key] and path not in OPEN_MAPS:
            yield from unread_keys(value, defaults[key], f"{path}.")


@pytest.mark.parametrize("spec", PROFILES)
def test_the_operators_values_fit_the_charts_schema(spec):
    schema = json.loads(shared_file("eso/charts/external-secrets.values.schema.json").read_text())
    jsonschema.validate(values(**spec)[0], schema)


@pytest.mark.parametrize("spec", PROFILES)
def test_every_key_is_one_that_the_chart_reads(spec):
    for chart, given in zip(("external-secrets", "reloader"), values(**spec), strict=True):
        defaults = yaml.safe_load(shared_file(f"eso/charts/{chart}.values.yaml").read_text())
        assert set(unread_keys(given, defaults)) <= (COMMENTED if chart == "reloader" else set())


def test_a_primary_is_hardened_and_keeps_its_crds():
    [eso] = values()
    assert eso["installCRDs"] is True
    assert eso["crds"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    for component in components(eso):
        assert component["securityContext"] == {
            "enabled": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        }
    assert "crds" not in values(keepCrds=False)[0]


def test_an_additional_instance_brings_no_crds_and_no_webhook():
    eso = values(**THE_REST)[0]
    assert (eso["installCRDs"], eso["controllerClass"]) == (False, "payments")
    assert eso["webhook"] == eso["certController"] == {"create": False}


def test_each_option_reaches_the_components_that_need_it():
    eso = values(**EVERYTHING)[0]
    for component in components(eso):
        assert component["image"]["tag"] == f"v2.7.0-ubi@{DIGEST}"
        assert component["imagePullSecrets"] == [{"name": "mirror"}]
        assert component["podLabels"] == EVERYTHING["podLabels"]
        assert component["podAnnotations"]["sidecar.istio.io/inject"] == "true"
        assert component["extraEnv"][0]["name"] == "KUBERNETES_SERVICE_HOST"
        assert component["nodeSelector"] == EVERYTHING["nodeSelector"]
        assert component["tolerations"] == EVERYTHING["tolerations"]
    assert ["extraVolumes" in component for component in components(eso)] == [True, True, False]
    assert (eso["scopedNamespace"], eso["scopedRBAC"]) == ("payments", True)
    assert eso["serviceAccount"] == {
        "name": "eso",
        "annotations": {"eks.amazonaws.com/role-arn": EVERYTHING["irsaRoleArn"]},
    }


def test_a_digest_without_a_tag_takes_the_charts_version():
    assert values(image={"digest": DIGEST})[0]["image"] == {"tag": f"v2.9.0@{DIGEST}"}


def test_openshift_gets_no_fixed_user():
    eso, reloader = values(**EVERYTHING)
    assert eso["global"]["compatibility"]["openshift"]["adaptSecurityContext"] == "force"
    assert reloader["reloader"]["deployment"]["securityContext"] == {"runAsUser": None}
    [old] = values(platform="openshift", chart={"version": "0.9.5"})
    assert [c["securityContext"]["runAsUser"] for c in components(old)] == [None] * 3


def test_reloaders_options_take_the_charts_names():
    reloader = values(**EVERYTHING)[1]
    expected = {
        "reloadStrategy": "env-vars",
        "watchGlobally": True,
        "ignoreNamespaces": "kube-system,monitoring",
        "namespaceSelector": "team in (a, b),!frozen",
        "resourceLabelSelector": "reload=true",
        "ignoreConfigMaps": True,
        "isOpenshift": True,
        "isArgoRollouts": True,
        "reloadOnCreate": True,
        "syncAfterRestart": False,
        "podMonitor": {"enabled": True},
        "logFormat": "json",
    }
    assert {key: reloader["reloader"][key] for key in expected} == expected
    assert reloader["image"] == EVERYTHING["reloader"]["image"]
    assert reloader["reloader"]["deployment"]["labels"] == {"team": "platform"}
    scoped = values(**THE_REST)[1]["reloader"]
    assert (scoped["watchGlobally"], scoped["namespaces"]) == (False, ["payments"])
    assert (scoped["ignoreSecrets"], scoped["syncAfterRestart"]) == (True, False)


def test_text_stays_text_for_helm():
    texts = {"a": "y", "b": "1e3", "c": "{{ .Release }}"}
    eso, reloader = installation(podAnnotations=texts, reloader={"enabled": True}).releases
    assert 'a: "y"\n  b: "1e3"\n  c: "{{ .Release }}"' in eso.values_yaml
    assert 'c: "{{`{{`}} .Release }}"' in reloader.values_yaml


def test_an_overlay_merges_as_helm_does_and_keeps_its_types():
    overlay = """
      replicaCount: 2
      podLabels: {audited: "true", since: 2026-01-01}
      tolerations: []
      securityContext: {runAsUser: null}
      extraEnv: [{name: VAULT_TOKEN, valueFrom: {secretKeyRef: {name: vault, key: token}}}]
    """
    [eso] = values(overlay=overlay, podLabels={"a": "b"}, tolerations=[{"operator": "Exists"}])
    assert (eso["replicaCount"], eso["tolerations"]) == (2, [])
    assert eso["podLabels"] == {"a": "b", "audited": "true", "since": "2026-01-01"}
    assert eso["securityContext"].items() >= {("runAsUser", None), ("runAsNonRoot", True)}
    assert values(overlay="")[0] == values(overlay="# Nothing yet")[0]


ALIASES = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{f'*{old}, ' * 8}]\n" for old, new in ("ab", "bc", "cd")
)


@pytest.mark.parametrize(
    ("overlay", "code"),
    [
        ("extraEnv: [{name: A, value: AKIA" + "A" * 16 + "}]", "looks-like-credential"),
        ('note: "\\x41KIA' + "A" * 16 + '"', "looks-like-credential"),
        ("extraEnv: [{name: DB_PASSWORD, value: hunter2}]", "looks-like-credential"),
        ("extraEnv: [{name: HTTPS_PROXY, value: 'http://me:hunter2@p'}]", "looks-like-credential"),
        ("extraObjects: [{kind: Secret, stringData: {a: hunter2}}]", "looks-like-credential"),
        ('extraObjects: ["kind: Secret\\nstringData: {a: hunter2}"]', "looks-like-credential"),
        ("reloader: {deployment: {env: {secret: {A: hunter2}}}}", "looks-like-credential"),
        ({"replicaCount": "2"}, "invalid-value"),
        ("just words", "invalid-value"),
        ("a: [hunter2", "syntax"),
        ("a: 1\n---\nb: 2", "syntax"),
        ("a: !!map hunter2", "syntax"),
        ("a: 1\na: 2", "duplicate-field"),
        (ALIASES, "too-large"),
        ("controllerClass: other", "invalid-value"),
        ("installCRDs: true", "second-primary"),
        ("webhook: {create: true}", "second-primary"),
    ],
)
def test_an_overlay_is_refused_without_being_quoted(overlay, code):
    with pytest.raises(InvalidDocuments) as refused:
        parse_document(profile(primary=False, overlay=overlay))
    assert [(p.field, p.code) for p in refused.value.problems] == [("spec.overlay", code)]
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"chart": {"repository": "https://me:word@charts.example"}}, "chart.repository"),
        ({"chart": {"version": "latest"}}, "chart.version"),
        ({"image": {"repository": "example.com/eso:v1"}}, "image.repository"),
        ({"podLabels": {"app.kubernetes.io/name": "other"}}, "podLabels"),
        ({"tolerations": [{"operator": "Exists", "value": "a"}]}, "tolerations[0]"),
        ({"reloader": {"namespaceSelector": 'a="b"'}}, "reloader.namespaceSelector"),
        ({"reloader": {"ignoreSecrets": True, "ignoreConfigMaps": True}}, "reloader"),
        ({"reloader": {"namespaces": ["a"]}}, "reloader"),
        ({"reloader": {"watchGlobally": False, "ignoreNamespaces": ["a"]}}, "reloader"),
        ({"reloader": {"reloadOnCreate": False, "syncAfterRestart": True}}, "reloader"),
        ({"reloader": {"chart": {"version": "1.3.0"}}}, "reloader"),
    ],
)
def test_what_would_not_work_is_refused(spec, field):
    with pytest.raises(InvalidDocuments) as refused:
        parse_document(profile(**spec))
    assert [problem.field for problem in refused.value.problems] == [f"spec.{field}"]
