"""What the profiles tell about a cluster, beside what a worker has seen there."""

from collections.abc import Iterable, Mapping

from portal.documents.platform.cluster import ClusterDocument, ClusterSpec
from portal.operators.instances import Instance
from portal.operators.profile import OperatorProfileDocument

Profiles = Mapping[str, OperatorProfileDocument]


def attached_to(cluster: ClusterSpec, profiles: Profiles) -> list[OperatorProfileDocument]:
    return [profiles[name] for name in dict.fromkeys(cluster.operator_profiles) if name in profiles]


def reserved_namespaces(documents: Iterable[object]) -> frozenset[str]:
    """No tenant's pattern matches these in any cluster, so a profile is safe to install."""
    names = set()
    for document in documents:
        if isinstance(document, OperatorProfileDocument):
            names.add(document.spec.namespace)
        elif isinstance(document, ClusterDocument):
            names.update(document.spec.operator_namespaces)
    return frozenset(names)


def sighting(profile: OperatorProfileDocument, seen: Iterable[Instance]) -> Instance | None:
    """Find a profile's instance by its name or, where that was overridden, by what it serves."""
    wanted = profile.instance
    nearby = [instance for instance in seen if instance.namespace == wanted.namespace]
    named = (instance for instance in nearby if instance.name == wanted.name)
    alike = (instance for instance in nearby if _remit(instance) == _remit(wanted))
    return next(named, None) or next(alike, None)


def _remit(instance: Instance) -> tuple[str, str]:
    return instance.controller_class, instance.scope


def known_instances(
    cluster: ClusterSpec, profiles: Profiles, seen: list[Instance] | None
) -> list[Instance]:
    """Those that were seen, as they were seen, and those that only an attached profile promises."""
    seen = seen or []
    return seen + [p.instance for p in attached_to(cluster, profiles) if not sighting(p, seen)]


def with_profile_namespaces(cluster: ClusterSpec, profiles: Profiles) -> ClusterSpec:
    """Count the namespaces of the attached profiles among the cluster's `operatorNamespaces`."""
    attached = (profile.spec.namespace for profile in attached_to(cluster, profiles))
    namespaces = list(dict.fromkeys([*cluster.operator_namespaces, *attached]))
    return cluster.model_copy(update={"operator_namespaces": namespaces})
