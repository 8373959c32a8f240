"""ExternalSecrets that were there before the portal, for the demo's inventory."""

import secrets
from collections.abc import Mapping

from portal.documents.canonical import Json
from syncapp.sandbox import Cluster, Vault

_ARGO = {"argocd.argoproj.io/tracking-id": "shop:external-secrets.io/ExternalSecret:payments/mail"}
_HELM = {"meta.helm.sh/release-name": "crawler"}
_KEYS = ("payments/dev/queue", "payments/prod/queue", "payments/prod/mail")


def add_unmanaged(
    clusters: Mapping[str, Cluster], namespaces: Mapping[str, str], store: str, vault: Vault
) -> None:
    """One adopts as it is, one is tracked, one reads another tenant's key, and one fails."""
    for key in _KEYS:
        vault.put(key, {"password": secrets.token_hex(12)})

    def plant(cluster: Cluster, tenant: str, name: str, key: str, **metadata: Json) -> None:
        spec = {
            "secretStoreRef": {"kind": "ClusterSecretStore", "name": store},
            "dataFrom": [{"extract": {"key": key}}],
        }
        cluster.api.create(
            {
                "apiVersion": cluster.eso_api_version,
                "kind": "ExternalSecret",
                "metadata": {"name": name, "namespace": namespaces[tenant], **metadata},
                "spec": spec,
            }
        )

    for name, cluster in clusters.items():
        plant(cluster, "payments", "queue", f"payments/{name}/queue", labels={"team": "checkout"})
    prod = clusters["prod"]
    plant(prod, "payments", "mail", "payments/prod/mail", annotations=_ARGO)
    plant(prod, "search", "orders-db", "payments/prod/db")
    plant(prod, "search", "crawler", "search/prod/crawler", annotations=_HELM)
