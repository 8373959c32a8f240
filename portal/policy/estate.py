"""The platform's documents taken together, and the places to which they send a mapping."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from portal.documents.kinds import Document
from portal.documents.mapping import Destination, MappingDocument
from portal.documents.places import Place
from portal.documents.platform import (
    AdministrationDocument,
    AdministrationSpec,
    BackendDocument,
    BackendSpec,
    ClusterDocument,
    EnvironmentDocument,
    EnvironmentSpec,
    Route,
    TenantDocument,
    TenantSpec,
)
from portal.operators import known
from portal.operators.profile import OperatorProfileDocument
from portal.policy.grants import Reach
from portal.policy.revocations import revoked_among, revoked_by_key_space
from portal.providers import PROVIDERS
from portal.providers.aws.arns import is_arn


@dataclass
class Estate:
    approvals: dict[str, int] = field(default_factory=dict)  # By environment.
    clusters: dict[str, ClusterDocument] = field(default_factory=dict)
    backends: dict[str, BackendSpec] = field(default_factory=dict)
    tenants: dict[str, TenantSpec] = field(default_factory=dict)
    environments: dict[str, EnvironmentSpec] = field(default_factory=dict)
    profiles: dict[str, OperatorProfileDocument] = field(default_factory=dict)
    administration: AdministrationSpec = field(default_factory=AdministrationSpec)
    _routes: dict[tuple[str, str], Route] = field(default_factory=dict)
    _reaches: dict[tuple[str, str, str], Reach] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "Estate":
        estate = cls()
        for document in documents:
            name = document.metadata.name
            match document:
                case ClusterDocument():
                    estate.clusters[name] = document
                case AdministrationDocument():
                    estate.administration = document.spec
                case EnvironmentDocument():
                    estate.approvals[name] = document.spec.approvals
                    estate.environments[name] = document.spec
                case OperatorProfileDocument():
                    estate.profiles[name] = document
                case BackendDocument():
                    estate.backends[name] = document.spec
                case TenantDocument():
                    estate.tenants[name] = document.spec
        return estate

    @cached_property
    def _labels_by_environment(self) -> dict[str, dict[str, dict[str, str]]]:
        grouped: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for name, cluster in sorted(self.clusters.items()):
            grouped[cluster.spec.environment][name] = cluster.metadata.labels
        return grouped

    @cached_property
    def protected_secrets(self) -> set[str]:
        """A mapping on one backend could overwrite the credential of another's store."""
        return {name for backend in self.backends.values() for name in backend.protected_secrets}

    @cached_property
    def reserved_namespaces(self) -> frozenset[str]:
        named = (cluster.spec.operator_namespaces for cluster in self.clusters.values())
        return known.reserved_namespaces(self.profiles.values()).union(*named)

    def places(
        self, destination: Destination, among: Collection[str] | None = None
    ) -> Iterator[Place]:
        clusters = self._labels_by_environment[destination.environment]
        if destination.cluster:
            among = [destination.cluster] if among is None or destination.cluster in among else []
        for name in clusters if among is None else sorted(n for n in among if n in clusters):
            if destination.selects(name, clusters[name]):
                yield Place(destination.environment, name, destination.namespace)

    def route(self, backend: str, environment: str) -> Route:
        if (backend, environment) not in self._routes:
            self._routes[backend, environment] = self.backends[backend].route(environment)
        return self._routes[backend, environment]

    def reach(self, mapping: MappingDocument, place: Place) -> Reach:
        """For the first of the mapping's backends."""
        return self.reach_of(mapping.metadata.tenant, next(iter(mapping.spec.backends), ""), place)

    def reach_of(self, tenant: str, backend: str, place: Place) -> Reach:
        """The backend "" has no keys, and serves to check the place alone."""
        if (key := (tenant, backend, place.environment)) not in self._reaches:
            spec = self.backends[backend] if backend else None
            self._reaches[key] = Reach(
                self.tenants[tenant],
                backend,
                spec.provider if spec else "other",
                place,
                managed=spec is not None and spec.is_managed_in(place.environment),
                reserved=self.reserved_namespaces,
            )
        return self._reaches[key].at(place)

    @cached_property
    def _revoked_within_reach_of_arns(self) -> list[tuple[str, str]]:
        backends = (b for b in self.backends.values() if PROVIDERS[b.provider].has_arns)
        return [found for b in backends for found in revoked_by_key_space(b, self.environments)]

    def revoked(self, backend: str, environment: str, references: Collection[str]) -> list[str]:
        """Return those that fetch a revoked key. With an ARN, that may be another backend's."""
        spec = self.backends[backend]
        own, provider = revoked_among(spec, environment, references), PROVIDERS[spec.provider]
        if not (provider.has_arns and self._revoked_within_reach_of_arns):
            return own
        here = self.route(backend, environment).key_space
        return [
            reference
            for reference in references
            if reference in own
            or any(
                (is_arn(reference) or is_arn(key)) and provider.fetches(reference, key, here, there)
                for there, key in self._revoked_within_reach_of_arns
            )
        ]
