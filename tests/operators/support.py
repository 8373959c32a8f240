"""Operator profiles for tests."""

from portal.documents.parsing import parse_document
from portal.operators.installation import InstallKit
from tests.support.documents import document

DIGEST = "sha256:" + "ab" * 32
ADDITIONAL = {"primary": False, "controllerClass": "payments", "namespace": "eso-payments"}
# Between them, these two set every option.
EVERYTHING = {
    "namespace": "operators",
    "platform": "openshift",
    "controllerClass": "main",
    "scopedNamespace": "payments",
    "releaseName": "main",
    "chart": {"repository": "oci://registry.example/charts/", "version": "2.7.0"},
    "image": {"repository": "registry.example:5000/eso", "tag": "v2.7.0-ubi", "digest": DIGEST},
    "imagePullSecrets": ["mirror"],
    "concurrent": 4,
    "serviceMesh": True,
    "trustedProfileToken": True,
    "irsaRoleArn": "arn:aws:iam::111122223333:role/eso",
    "serviceAccountName": "eso",
    "podLabels": {"team": "platform", "app": "secrets"},
    "podAnnotations": {"example.com/owner": "platform"},
    "nodeSelector": {"dedicated": "platform"},
    "tolerations": [{"key": "dedicated", "value": "platform", "effect": "NoExecute"}],
    "reloader": {
        "enabled": True,
        "releaseName": "restarts",
        "chart": {"repository": "https://charts.example/stakater", "version": "2.2.14"},
        "image": {"repository": "registry.example/reloader", "tag": "v1.4.19", "digest": DIGEST},
        "strategy": "env-vars",
        "ignoreNamespaces": ["kube-system", "monitoring"],
        "namespaceSelector": "team in (a, b),!frozen",
        "resourceLabelSelector": "reload=true",
        "ignoreConfigMaps": True,
        "argoRollouts": True,
        "syncAfterRestart": False,
        "podMonitor": True,
        "logFormat": "json",
    },
}
THE_REST = ADDITIONAL | {
    "createNamespace": False,
    "keepCrds": False,
    "serviceMesh": True,
    "reloader": {
        "enabled": True,
        "watchGlobally": False,
        "namespaces": ["payments"],
        "ignoreSecrets": True,
        "reloadOnCreate": False,
    },
}


def profile(name="main", **spec):
    return document("OperatorProfile", name, spec)


def installation(**spec):
    return InstallKit(parse_document(profile(**spec)))
