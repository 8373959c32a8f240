"""The portal's account in a sandbox cluster, under the roles that registration prints."""

from portal.documents.canonical import Json
from portal.operators.cluster_roles import Roles

NAME = "secret-portal-sandbox"
NAMESPACE = "secret-portal-sandbox"

ROLES = Roles(name=NAME, namespace=NAMESPACE)
TOKEN_REQUEST: Json = {
    "apiVersion": "authentication.k8s.io/v1",
    "kind": "TokenRequest",
    "spec": {"expirationSeconds": 7 * 24 * 3600},
}

_CLUSTER_OBJECTS = {obj["kind"]: obj for obj in ROLES.objects() if obj["metadata"]["name"] == NAME}
SERVICE_ACCOUNT = _CLUSTER_OBJECTS["ServiceAccount"]
ROLE = _CLUSTER_OBJECTS["ClusterRole"]
BINDING = _CLUSTER_OBJECTS["ClusterRoleBinding"]
