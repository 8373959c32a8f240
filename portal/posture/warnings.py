"""What a plan should say about the clusters that it reaches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from portal.documents.kinds import Document
from portal.documents.platform import ClusterDocument, EnvironmentDocument
from portal.documents.problems import Problem
from portal.fleet.models import ClusterStatus
from portal.mappings.steps import Step
from portal.operators.known import known_instances
from portal.policy.estate import Estate
from portal.policy.tenant_stores import controller_class
from portal.posture.encryption import SUFFICIENT, verdict
from portal.posture.facts import Facts
from portal.posture.models import Posture
from portal.texts import some_of

_MESSAGES = {
    "no-instance": "No known instance of the operator would serve this on {}, so the Secret would "
    "not be written. The platform team can check the store's class and the operators' scopes.",
    "two-instances": "More than one instance of the operator would serve this on {}, and each "
    "would write the Secret. The platform team can give the store a class that only one has.",
    "unencrypted": "The environment requires encryption of Secrets in etcd, which is not known to "
    "be on for {}. Nothing new is written there until it is, and nothing is removed.",
}


class _Fleet:
    """What workers have seen of the clusters, read only when a plan first asks."""

    def __init__(self, estate: Estate, clusters: Collection[str]) -> None:
        self._estate, self._clusters = estate, clusters

    @cached_property
    def _facts(self) -> dict[str, Facts]:
        postures = Posture.objects.filter(cluster__name__in=self._clusters).select_related(
            "cluster"
        )
        return defaultdict(Facts, {posture.cluster.name: posture.facts for posture in postures})

    @cached_property
    def _classes(self) -> dict[tuple[str, ...], str | None]:
        statuses = ClusterStatus.objects.filter(cluster__name__in=self._clusters)
        return {
            (cluster, store.get("namespace", ""), store["name"]): store.get("controller")
            for cluster, stores in statuses.values_list("cluster__name", "stores")
            for store in stores
        }

    def lacks_encryption(self, cluster: str) -> bool:
        spec = self._estate.clusters[cluster].spec
        environment = self._estate.environments.get(spec.environment)
        is_required = environment is not None and environment.require_encryption
        return is_required and verdict(spec, self._facts[cluster]) not in SUFFICIENT

    def serving_fault(self, step: Step) -> str | None:
        place, facts = step.place, self._facts[step.place.cluster]
        if facts.eso_versions == []:
            return "no-instance"
        cluster = self._estate.clusters[place.cluster].spec
        instances = known_instances(cluster, self._estate.profiles, facts.instances)
        if not instances:
            return None
        stores = list(self._stores(step))
        serving = sum(
            instance.running
            and all(instance.serves(place.namespace, kind, name or "") for kind, name in stores)
            for instance in instances
        )
        if serving > 1 and stores and all(name is not None for _, name in stores):
            return "two-instances"
        return None if serving else "no-instance"

    def _stores(self, step: Step) -> Iterator[tuple[str, str | None]]:
        """Yield kinds and classes. An existing store that no pass has seen has no known class."""
        place, mapping = step.place, step.subject.document
        for backend in mapping.spec.backends if mapping else ():
            route = self._estate.route_at(backend, place)
            kind = route.store.kind
            if mapping and route.managed:
                tenant = self._estate.tenants[mapping.metadata.tenant]
                yield kind, controller_class(tenant, backend, route, place.environment)
            else:
                namespace = place.namespace if kind == "SecretStore" else ""
                yield kind, self._classes.get((place.cluster, namespace, route.store.name))


def posture_warnings(
    estate: Estate, steps: Sequence[Step], documents: Iterable[Document]
) -> Iterator[Problem]:
    edited = [(document, _clusters_of(estate, document)) for document in documents]
    concerned = {step.place.cluster for step in steps}.union(*(names for _, names in edited))
    fleet = _Fleet(estate, concerned)
    clusters: dict[tuple[str, str], list[str]] = defaultdict(list)
    for document, names in edited:
        for name in filter(fleet.lacks_encryption, names):
            clusters[str(document.ref), "unencrypted"].append(name)
    for step in steps:
        if step.action in ("create", "update"):
            label, name = str(step.subject.mapping.ref), step.place.cluster
            if step.subject.edited and fleet.lacks_encryption(name):
                clusters[label, "unencrypted"].append(name)
            if fault := fleet.serving_fault(step):
                clusters[label, fault].append(name)
    for (label, code), names in clusters.items():
        yield Problem(label, "", code, _MESSAGES[code].format(some_of(names)))


def _clusters_of(estate: Estate, document: Document) -> list[str]:
    name = document.metadata.name
    if isinstance(document, EnvironmentDocument):
        return [key for key, cluster in estate.clusters.items() if cluster.spec.environment == name]
    return [name] if isinstance(document, ClusterDocument) else []
