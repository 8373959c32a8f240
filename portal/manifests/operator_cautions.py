"""What a plan should say about operator profiles."""

from collections.abc import Collection, Iterator

from portal.manifests.estate import Estate
from portal.manifests.fields import Ref
from portal.manifests.grants import namespace_matches
from portal.manifests.operators import OperatorProfileDocument
from portal.manifests.operators.known import attached_to
from portal.manifests.problems import Problem


def profile_warnings(estate: Estate, edited: Collection[Ref]) -> Iterator[Problem]:
    for profile in estate.profiles.values():
        if profile.ref in edited:
            yield from _taken_from_tenants(estate, profile)
    for cluster in estate.clusters.values():
        attached = attached_to(cluster.spec, estate.profiles)
        is_touched = any(document.ref in edited for document in (cluster, *attached))
        if attached and is_touched and not any(profile.spec.primary for profile in attached):
            message = (
                "None of its profiles is primary, so an instance that is installed some other way "
                "has to own the CRDs and the webhook."
            )
            yield Problem(str(cluster.ref), "spec.operatorProfiles", "no-primary", message)


def _taken_from_tenants(estate: Estate, profile: OperatorProfileDocument) -> Iterator[Problem]:
    namespace = profile.spec.namespace
    for name, tenant in estate.tenants.items():
        patterns = {pattern for grant in tenant.namespaces for pattern in grant.names}
        if namespace in patterns:
            message = (
                f"The tenant {name} is granted {namespace} by name, and so can write Secrets "
                "beside the operator."
            )
        elif any(namespace_matches(pattern, namespace) for pattern in patterns):
            message = (
                f"The patterns of the tenant {name} do not match an operator's namespace, so any "
                f"delivery of theirs to {namespace} is blocked."
            )
        else:
            continue
        yield Problem(str(profile.ref), "spec.namespace", "operator-namespace", message)
