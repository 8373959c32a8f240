"""One visit to a cluster. What the portal may not read stays unknown."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus

from portal.documents.api_groups import ADMISSION_GROUP, ESO_GROUP, KES_GROUP, OPENSHIFT_GROUP
from portal.documents.canonical import Json
from portal.documents.platform import ClusterSpec
from portal.documents.screening import storable
from portal.operators.admission import policy_digest
from portal.operators.cluster_roles import NAME
from portal.posture.facts import Encryption, Facts, InstalledPolicy
from syncapp.kube.client import KubeClient
from syncapp.kube.external_secrets import VERSIONS
from syncapp.posture import permissions
from syncapp.posture.deployments import find_operators
from syncapp.posture.metrics import encryption_in


async def examine(
    kube: KubeClient, spec: ClusterSpec, namespaces: Iterable[str], generators: Sequence[str] = ()
) -> Facts:
    """`namespaces` are those in which to ask whether the portal may read Secrets."""
    scope = sorted(set(spec.namespaces))
    facts = Facts(
        kubernetes_version=_text((await _get(kube, "/version")).get("gitVersion")),
        username=await _username(kube),
        missing_permissions=await permissions.missing(kube, scope, generators),
        excess_permissions=await permissions.in_excess(kube, scope, namespaces),
        eso_versions=await _eso_versions(kube),
        admission_policy=await _admission_policy(kube),
    )
    if groups := {group["name"] for group in (await _get(kube, "/apis")).get("groups", ())}:
        facts.legacy_operator = KES_GROUP in groups
        facts.openshift = OPENSHIFT_GROUP in groups
    await find_operators(kube, spec.operator_namespaces, facts)
    if metrics := await kube.read_text("/metrics"):
        facts.reads_metrics, facts.encryption = True, encryption_in(metrics)
    if facts.openshift and not facts.encryption:
        facts.encryption = await _openshift_encryption(kube)
    return facts


async def _get(kube: KubeClient, path: str) -> Json:
    reply = await kube.request("GET", path)
    if reply.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        return reply.require()
    return {}


def _text(value: object) -> str | None:
    return storable(str(value)[:512]) if value else None


async def _username(kube: KubeClient) -> str | None:
    api_version = "authentication.k8s.io/v1"
    review = {"apiVersion": api_version, "kind": "SelfSubjectReview"}
    reply = await kube.request("POST", f"/apis/{api_version}/selfsubjectreviews", body=review)
    status = reply.body.get("status", {}) if reply.ok else {}
    return _text(status.get("userInfo", {}).get("username"))


async def _eso_versions(kube: KubeClient) -> list[str] | None:
    served = []
    for version in VERSIONS:
        reply = await kube.request("GET", f"/apis/{ESO_GROUP}/{version}")
        if not reply.ok and reply.status != HTTPStatus.NOT_FOUND:
            return None
        if any(entry["name"] == "externalsecrets" for entry in reply.body.get("resources", ())):
            served.append(version)
    return served


async def _admission_policy(kube: KubeClient) -> InstalledPolicy | None:
    root = f"/apis/{ADMISSION_GROUP}/v1"
    policy = await kube.request("GET", f"{root}/validatingadmissionpolicies/{NAME}")
    binding = await kube.request("GET", f"{root}/validatingadmissionpolicybindings/{NAME}")
    if HTTPStatus.NOT_FOUND in (policy.status, binding.status):
        return InstalledPolicy(mode="absent")
    if not (policy.ok and binding.ok):
        return None
    denies = "Deny" in binding.body["spec"]["validationActions"]
    digest = policy_digest(policy.body, binding.body)
    return InstalledPolicy(mode="deny" if denies else "warn", digest=digest)


async def _openshift_encryption(kube: KubeClient) -> Encryption | None:
    if not (server := await _get(kube, f"/apis/{OPENSHIFT_GROUP}/v1/apiservers/cluster")):
        return None
    provider = _text(server.get("spec", {}).get("encryption", {}).get("type")) or "identity"
    return Encryption(enabled=provider != "identity", source="openshift", provider=provider)
