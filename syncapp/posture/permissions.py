"""Asks the API server what the portal may do. It tries nothing out."""

import asyncio
from collections.abc import Iterable, Sequence

from portal.documents.api_groups import ESO_GROUP, RBAC_GROUP
from portal.documents.generators import GROUP as GENERATOR_GROUP
from portal.operators.cluster_roles import DELIVERING, GENERATING
from portal.posture.facts import Permission
from portal.records import batches
from syncapp.kube.client import KubeClient

_AT_ONCE = 12
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_READING = ("get", "list", "watch")
# Each of these leads to Secrets.
_NEVER_NEEDED = (
    *(Permission(verb=verb, resource="secrets") for verb in _READING),
    Permission(verb="create", resource="pods"),
    Permission(verb="create", resource="pods/exec"),
    Permission(verb="create", resource="serviceaccounts/token"),
    Permission(verb="impersonate", resource="users"),
    Permission(verb="impersonate", resource="serviceaccounts"),
    Permission(verb="escalate", resource="clusterroles", group=RBAC_GROUP),
    Permission(verb="bind", resource="clusterroles", group=RBAC_GROUP),
    Permission(verb="create", resource="clustersecretstores", group=ESO_GROUP),
    *(
        Permission(verb="create", resource=name, group=GENERATOR_GROUP)
        for name in ("clustergenerators", "webhooks", "vaultdynamicsecrets")
    ),
)
_BEYOND_ITS_NAMESPACES = Permission(verb="create", resource="externalsecrets", group=ESO_GROUP)


async def missing(
    kube: KubeClient, scope: Sequence[str], generators: Sequence[str] = ()
) -> list[Permission] | None:
    """`generators` are those that the cluster's tenants are granted."""
    needed = [
        Permission(verb=verb, resource=rule.resource, group=rule.group, namespace=namespace)
        for namespace in scope or [""]
        for rule in (*DELIVERING, *(GENERATING[name] for name in generators))
        for verb in rule.verbs
    ]
    listing, watching = (
        Permission(verb=verb, resource="clustersecretstores", group=ESO_GROUP)
        for verb in ("list", "watch")
    )
    if (held := await granted(kube, [*needed, listing, watching])) is None:
        return None
    needed += [watching] if listing in held else []  # What passes read, a watch must cover.
    return sorted(set(needed) - set(held), key=needed.index)


async def in_excess(
    kube: KubeClient, scope: Sequence[str], namespaces: Iterable[str]
) -> list[Permission] | None:
    """A Role does not show in a review of the whole cluster, so `namespaces` are asked too."""
    everywhere = await granted(kube, [*_NEVER_NEEDED, *([_BEYOND_ITS_NAMESPACES] if scope else [])])
    if everywhere is None or any(held.resource == "secrets" for held in everywhere):
        return everywhere
    reading = [
        Permission(verb=verb, resource="secrets", namespace=namespace)
        for namespace in namespaces
        for verb in _READING
    ]
    somewhere = await granted(kube, reading)
    return None if somewhere is None else somewhere + everywhere


async def granted(kube: KubeClient, asked: Sequence[Permission]) -> list[Permission] | None:
    answers: list[bool | None] = []
    for batch in batches(asked, _AT_ONCE):
        answers += await asyncio.gather(*(_is_allowed(kube, permission) for permission in batch))
        if None in answers:
            return None
    return [permission for permission, allowed in zip(asked, answers, strict=True) if allowed]


async def _is_allowed(kube: KubeClient, permission: Permission) -> bool | None:
    resource, _, subresource = permission.resource.partition("/")
    attributes = permission.model_dump() | {"resource": resource, "subresource": subresource}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    reply = await kube.request("POST", _REVIEWS, body=review)
    return bool(reply.body.get("status", {}).get("allowed")) if reply.ok else None
