"""What a plan should say about operator profiles, and about operators' namespaces."""

from collections.abc import Collection, Iterator

from portal.documents.fields import Ref
from portal.documents.kinds import Document
from portal.documents.platform import TenantSpec
from portal.documents.problems import Problem
from portal.operators.known import attached_to, reserved_namespaces
from portal.policy.estate import Estate
from portal.policy.grants import any_matches

_TAKEN = "operator-namespace"


def tenants_affected(estate: Estate, before: Document | None, after: Document | None) -> set[str]:
    """Name those whose patterns would match a namespace that an edit reserves or frees."""
    moved = reserved_namespaces([before]) ^ reserved_namespaces([after])
    return {
        name
        for namespace in moved
        for name, tenant in estate.tenants.items()
        if any_matches(_patterns(tenant), namespace)
    }


def _patterns(tenant: TenantSpec) -> set[str]:
    return {pattern for grant in tenant.namespaces for pattern in grant.names}


def profile_warnings(estate: Estate, edited: Collection[Ref]) -> Iterator[Problem]:
    for profile in estate.profiles.values():
        if profile.ref in edited:
            for message in _taken_from_tenants(estate, profile.spec.namespace):
                yield Problem(str(profile.ref), "spec.namespace", _TAKEN, message)
    for cluster in estate.clusters.values():
        if cluster.ref in edited:
            for namespace in cluster.spec.operator_namespaces:
                for message in _taken_from_tenants(estate, namespace):
                    yield Problem(str(cluster.ref), "spec.operatorNamespaces", _TAKEN, message)
        attached = attached_to(cluster.spec, estate.profiles)
        is_touched = any(document.ref in edited for document in (cluster, *attached))
        if attached and is_touched and not any(profile.spec.primary for profile in attached):
            message = (
                "None of its profiles is primary, so an instance that is installed some other way "
                "has to own the CRDs and the webhook."
            )
            yield Problem(str(cluster.ref), "spec.operatorProfiles", "no-primary", message)
        tokens = {p.spec.primary for p in attached if p.spec.trusted_profile_token}
        if is_touched and tokens == {False}:
            message = (
                "Only a secondary profile has trustedProfileToken. The primary operator's webhook "
                "opens that file too, and denies each store of a trusted profile without it."
            )
            yield Problem(str(cluster.ref), "spec.operatorProfiles", "webhook-lacks-token", message)


def _taken_from_tenants(estate: Estate, namespace: str) -> Iterator[str]:
    for name, tenant in estate.tenants.items():
        patterns = _patterns(tenant)
        if namespace in patterns:
            yield (
                f"The tenant {name} is granted {namespace} by name, and so can write Secrets "
                "beside the operator."
            )
        elif any_matches(patterns, namespace):
            yield (
                f"The patterns of the tenant {name} do not match an operator's namespace, so any "
                f"delivery of theirs to {namespace} is blocked."
            )
