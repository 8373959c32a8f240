"""The least that the portal needs in a cluster. There is no verb on `secrets`."""

from syncapp.sandbox.api import ESO_GROUP, Json

NAME = "secret-portal-sandbox"
NAMESPACE = "secret-portal-sandbox"

_RBAC = "rbac.authorization.k8s.io"

SERVICE_ACCOUNT: Json = {
    "apiVersion": "v1",
    "kind": "ServiceAccount",
    "metadata": {"name": NAME, "namespace": NAMESPACE},
}
ROLE: Json = {
    "apiVersion": f"{_RBAC}/v1",
    "kind": "ClusterRole",
    "metadata": {"name": NAME},
    "rules": [
        {
            "apiGroups": [ESO_GROUP],
            "resources": ["externalsecrets"],
            "verbs": ["get", "list", "create", "patch", "delete"],
        },
        {
            "apiGroups": [ESO_GROUP],
            "resources": ["secretstores", "clustersecretstores"],
            "verbs": ["list"],
        },
        {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]},
        {
            "apiGroups": [""],
            "resources": ["namespaces"],
            "resourceNames": ["kube-system"],
            "verbs": ["get"],
        },
    ],
}
BINDING: Json = {
    "apiVersion": f"{_RBAC}/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": NAME},
    "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": NAME},
    "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
}
TOKEN_REQUEST: Json = {
    "apiVersion": "authentication.k8s.io/v1",
    "kind": "TokenRequest",
    "spec": {"expirationSeconds": 7 * 24 * 3600},
}
