"""A profile as Helm values, under the keys that each chart's templates read."""

from typing import Any

from portal.documents.canonical import Json
from portal.operators.overlay import overlaid
from portal.operators.parts import release_number
from portal.operators.profile import OperatorProfileSpec

ESO_VERSION = "2.9.0"

_ADAPTS_TO_OPENSHIFT_SINCE = (0, 9, 17)
_HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
_MESH_ANNOTATIONS = {
    "sidecar.istio.io/inject": "true",
    "sidecar.istio.io/rewriteAppHTTPProbers": "true",
}
_MESH_LABELS = {"app": "external-secrets-operator"}
_MESH_ENV = [{"name": "KUBERNETES_SERVICE_HOST", "value": "kubernetes.default.svc.cluster.local"}]
_TOKEN = {"serviceAccountToken": {"path": "sa-token", "expirationSeconds": 3600, "audience": "iam"}}
_TOKEN_VOLUME = {
    "extraVolumes": [
        {"name": "sa-token", "projected": {"defaultMode": 0o644, "sources": [_TOKEN]}}
    ],
    "extraVolumeMounts": [{"name": "sa-token", "mountPath": "/var/run/secrets/tokens"}],
}
# Reloader's chart selects its pods by these.
_RELOADERS_OWN_LABELS = ("app", "release")


def eso_values(spec: OperatorProfileSpec) -> Json:
    component = _component(spec)
    token = _TOKEN_VOLUME if spec.trusted_profile_token else {}
    role = _present({"eks.amazonaws.com/role-arn": spec.irsa_role_arn})
    controller = {
        "installCRDs": spec.primary,
        "controllerClass": spec.controller_class,
        "concurrent": spec.concurrent,
        "serviceAccount": _present({"name": spec.service_account_name, "annotations": role}),
    }
    values = component | token | _present(controller)
    if spec.scoped_namespace:
        values |= {"scopedNamespace": spec.scoped_namespace, "scopedRBAC": True}
    if spec.platform == "openshift" and _adapts_to_openshift(spec):
        values["global"] = {"compatibility": {"openshift": {"adaptSecurityContext": "force"}}}
    if spec.primary:
        values |= {"webhook": component | token, "certController": component}
        if spec.keep_crds:
            values["crds"] = {"annotations": {"helm.sh/resource-policy": "keep"}}
    else:
        values |= {"webhook": {"create": False}, "certController": {"create": False}}
        # These kinds have no class, so they are left to the primary.
        values |= {"processClusterExternalSecret": False, "processClusterPushSecret": False}
    return overlaid(values, spec.overlay)


def _component(spec: OperatorProfileSpec) -> Json:
    """What the controller, the webhook and the certificate controller each need to be told."""
    tag, mesh = spec.image.tag, spec.service_mesh
    if spec.image.digest:
        tag = f"{tag or 'v' + _eso_version(spec).removeprefix('v')}@{spec.image.digest}"
    return _placement(spec) | _present(
        {
            "image": _present({"repository": spec.image.repository, "tag": tag}),
            "imagePullSecrets": [{"name": name} for name in spec.image_pull_secrets],
            "securityContext": {"enabled": True} | _HARDENED | _user(spec),
            "podAnnotations": (_MESH_ANNOTATIONS if mesh else {}) | spec.pod_annotations,
            "podLabels": (_MESH_LABELS if mesh else {}) | spec.pod_labels,
            "extraEnv": _MESH_ENV if mesh else [],
        }
    )


def _user(spec: OperatorProfileSpec) -> Json:
    if spec.platform != "openshift":
        return {"runAsUser": 1000}
    # Leaving it out keeps the chart's 1000, unless the chart strips that itself.
    return {} if _adapts_to_openshift(spec) else {"runAsUser": None}


def _eso_version(spec: OperatorProfileSpec) -> str:
    return spec.chart.version or ESO_VERSION


def _adapts_to_openshift(spec: OperatorProfileSpec) -> bool:
    return release_number(_eso_version(spec)) >= _ADAPTS_TO_OPENSHIFT_SINCE


def reloader_values(spec: OperatorProfileSpec) -> Json:
    reloader = spec.reloader
    options = {
        "reloadStrategy": reloader.strategy,
        "watchGlobally": reloader.watch_globally,
        "namespaces": reloader.namespaces,
        "ignoreNamespaces": ",".join(reloader.ignore_namespaces),
        "namespaceSelector": reloader.namespace_selector,
        "resourceLabelSelector": reloader.resource_label_selector,
        "ignoreSecrets": reloader.ignore_secrets,
        "ignoreConfigMaps": reloader.ignore_config_maps,
        "isOpenshift": spec.platform == "openshift",
        "isArgoRollouts": reloader.argo_rollouts,
        "reloadOnCreate": reloader.reload_on_create,
        "syncAfterRestart": reloader.reload_on_create and reloader.sync_after_restart is not False,
        "podMonitor": {"enabled": reloader.pod_monitor},
        "logFormat": "json" if reloader.log_format == "json" else None,
        "readOnlyRootFileSystem": True,  # The chart then mounts a /tmp as well.
        "deployment": _reloader_deployment(spec),
    }
    pull_secrets = [{"name": name} for name in spec.image_pull_secrets]
    values = {
        "global": _present({"imagePullSecrets": pull_secrets}),
        "image": reloader.image.normalised(),
        "reloader": _present(options),
    }
    return overlaid(_present(values), reloader.overlay)


def _reloader_deployment(spec: OperatorProfileSpec) -> Json:
    labels = {k: v for k, v in spec.pod_labels.items() if k not in _RELOADERS_OWN_LABELS}
    # This chart runs pod annotations through Helm's `tpl`.
    annotations = {k: v.replace("{{", "{{`{{`}}") for k, v in spec.pod_annotations.items()}
    return _placement(spec) | _present(
        {
            "containerSecurityContext": _HARDENED,
            "securityContext": {"runAsUser": None} if spec.platform == "openshift" else {},
            "labels": labels,
            "pod": _present({"annotations": annotations}),
        }
    )


def _placement(spec: OperatorProfileSpec) -> Json:
    tolerations = [toleration.normalised() for toleration in spec.tolerations]
    return _present({"nodeSelector": spec.node_selector, "tolerations": tolerations})


def _present(values: dict[str, Any]) -> Json:
    return {key: value for key, value in values.items() if value or value is False}
