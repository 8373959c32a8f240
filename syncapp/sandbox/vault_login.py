"""Vault's Kubernetes log-in, set up as a platform team would."""

from portal.documents.api_groups import RBAC_GROUP
from portal.policy.backend_policies import Scope
from portal.providers.vault.policies import acl_policy, login_role, role_paths
from syncapp.sandbox import portal_identity
from syncapp.sandbox.api import path_of
from syncapp.sandbox.cluster import Cluster
from syncapp.sandbox.vault import Vault

_REVIEWER = {"name": "secret-portal-sandbox-vault", "namespace": portal_identity.NAMESPACE}


def trust_cluster(vault: Vault, cluster: Cluster, mount: str) -> None:
    """Let the cluster's service accounts log in at `auth/MOUNT`."""
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _REVIEWER}
    binding = {
        "apiVersion": f"{RBAC_GROUP}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": _REVIEWER["name"]},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": "system:auth-delegator"},
        "subjects": [{"kind": "ServiceAccount", **_REVIEWER}],
    }
    cluster.api.apply(account)
    cluster.api.apply(binding)
    answer = cluster.api.request("POST", f"{path_of(account)}/token", portal_identity.TOKEN_REQUEST)
    vault.request("POST", f"sys/auth/{mount}", {"type": "kubernetes"})
    settings = {
        "kubernetes_host": cluster.server,
        "kubernetes_ca_cert": cluster.ca_pem,
        "token_reviewer_jwt": answer["status"]["token"],
        "disable_local_ca_jwt": True,
    }
    vault.request("POST", f"auth/{mount}/config", settings)


def admit(vault: Vault, scope: Scope) -> None:
    """Write the policy and the role that the portal generates for a tenant's managed stores."""
    if scope.route.vault and scope.store:
        rules = acl_policy(scope, scope.route.vault)
        vault.request("PUT", f"sys/policies/acl/{scope.name}", {"policy": rules})
        for path in role_paths(scope):
            vault.request("POST", path, login_role(scope))
