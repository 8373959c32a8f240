"""Works out which deliveries a change starts, alters, blocks or ends. Saves nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from uuid import UUID

from portal.fleet.models import Backend, Cluster
from portal.manifests.estate import Estate
from portal.manifests.grants import Reach, keys_at
from portal.manifests.keys import Place
from portal.manifests.mapping import MappingDocument
from portal.manifests.rendering import render_spec
from portal.manifests.specs import creation_policy, spec_digest
from portal.mappings.models import Delivery, Mapping
from portal.records import batches

WANTED_FIELDS = (
    *("revision", "backend", "key_space", "keys", "secret_name", "spec", "digest"),
    *("granted", "selected", "contested", "doomed_secrets"),
)


@dataclass(frozen=True, slots=True)
class Subject:
    """A mapping as it will be after the change: without a document if it is removed."""

    mapping: Mapping
    document: MappingDocument | None
    revision: int
    edited: bool


@dataclass(slots=True)
class Step:
    """One delivery, already altered in memory, beside what it was before."""

    subject: Subject
    place: Place
    delivery: Delivery
    ends: bool = False
    # Secrets that ESO would delete if this is written; see Delivery.secrets_at_risk.
    deletes: list[str] = field(default_factory=list)
    previous_keys: list[str] = field(init=False)
    previous_key_space: str = field(init=False)
    previous_secret: str = field(init=False)
    previously_owned: list[str] = field(init=False)
    held_name: bool = field(init=False)
    _before: tuple[object, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.previous_keys = self.delivery.keys or []
        self.previous_key_space = self.delivery.key_space
        self.previous_secret = self.delivery.secret_name
        was_owner = not self.is_new and creation_policy(self.delivery.spec) == "Owner"
        self.previously_owned = [self.previous_secret] if was_owner else []
        self.held_name = not self.is_new and not self.delivery.contested
        self._before = self._wanted()

    def _wanted(self) -> tuple[object, ...]:
        d = self.delivery
        return d.revision, d.digest, d.backend_id, d.key_space, d.granted, d.selected, d.contested

    @property
    def is_new(self) -> bool:
        return self.delivery.pk is None

    @property
    def takes_new_name(self) -> bool:
        return self.previous_secret != self.delivery.secret_name

    @property
    def changes_anything(self) -> bool:
        return self.ends or self._wanted() != self._before

    @property
    def action(self) -> str:
        if self.ends:
            return "end"
        if self.delivery.block:
            return "block"
        return "create" if self.is_new else "update"


@dataclass
class DeliveryPlanner:
    estate: Estate
    clusters: dict[str, Cluster]
    backends: dict[str, Backend]
    changed_clusters: Collection[str] = ()
    changed_tenants: Collection[str] = ()
    # A platform change ends a delivery only if its author chose what happens to the Secret.
    secret_was_chosen: bool = False

    def plan(
        self, subjects: list[Subject], only_clusters: Collection[str] | None, ending: list[Step]
    ) -> list[Step]:
        """`ending` are deliveries that the change ends by name, and not through a document."""
        existing = self._existing(subjects, only_clusters)
        for step in ending:
            existing[step.delivery.mapping_id].pop(step.place, None)
        steps = list(ending)
        for subject in subjects:
            current = existing[subject.mapping.id]
            if document := subject.document:
                for place in self._places(document, only_clusters):
                    steps += self._wanted(subject, document, place, current.pop(place, None))
            steps += (self._unwanted(subject, *entry) for entry in current.items())
        _settle_names(steps)
        steps = [step for step in steps if step.changes_anything]
        _find_deletions([step for step in steps if not step.ends])
        return steps

    def _existing(
        self, subjects: list[Subject], only_clusters: Collection[str] | None
    ) -> dict[UUID, dict[Place, Delivery]]:
        by_id = {cluster.id: cluster for cluster in self.clusters.values()}
        deliveries = Delivery.objects.wanted().order_by("id")
        if only_clusters is not None:
            deliveries = deliveries.filter(cluster__name__in=only_clusters)
        existing: dict[UUID, dict[Place, Delivery]] = defaultdict(dict)
        for ids in batches(subject.mapping.id for subject in subjects):
            for delivery in deliveries.filter(mapping_id__in=ids):
                existing[delivery.mapping_id][place_of(delivery, by_id[delivery.cluster_id])] = (
                    delivery
                )
        return existing

    def _places(self, document: MappingDocument, only: Collection[str] | None) -> list[Place]:
        places = (p for d in document.spec.destinations for p in self.estate.places(d))
        return list(dict.fromkeys(p for p in places if only is None or p.cluster in only))

    def _wanted(
        self, subject: Subject, document: MappingDocument, place: Place, delivery: Delivery | None
    ) -> Iterator[Step]:
        keys = keys_at(document.spec, place)
        reach = self.estate.reach(document, place)
        granted = reach.permits(keys)
        # On a new cluster a missing key grant shows as a blocked delivery. In a namespace that
        # may be another tenant's by now, that would take a name from its owner.
        shows_as_blocked = place.cluster in self.changed_clusters and reach.has_namespace
        if delivery is None and not granted and not shows_as_blocked:
            return
        delivery = delivery or Delivery(
            tenant_id=subject.mapping.tenant_id,
            mapping_id=subject.mapping.id,
            cluster_id=self.clusters[place.cluster].id,
            namespace=place.namespace,
            name=document.external_secret_name,
        )
        step = Step(subject, place, delivery)
        if not granted and not step.is_new and document.metadata.tenant in self.changed_tenants:
            step.ends = self.secret_was_chosen
        if granted or step.is_new:
            route = self.estate.route(document.spec.backend, place.environment)
            delivery.revision = subject.revision
            delivery.backend_id = self.backends[document.spec.backend].id
            delivery.key_space = route.key_space
            delivery.keys = keys
            delivery.secret_name = document.secret_name
            delivery.spec = render_spec(document, route, place)
            delivery.digest = spec_digest(delivery.spec)
        delivery.granted, delivery.selected = granted, True
        yield step

    def _unwanted(self, subject: Subject, place: Place, delivery: Delivery) -> Step:
        step = Step(subject, place, delivery)
        if subject.edited:
            # One that a relabelling left held is not the editor's doing, while they still name it.
            step.ends = delivery.selected or not _still_names(subject.document, place)
        else:
            loses_grant = False
            if (tenant := subject.mapping.tenant.name) in self.changed_tenants:
                delivery.granted = self._still_granted(tenant, place, delivery)
                loses_grant = not delivery.granted
            is_affected = loses_grant or place.cluster in self.changed_clusters
            step.ends = self.secret_was_chosen and is_affected
        delivery.selected = False
        return step

    def _still_granted(self, tenant: str, place: Place, delivery: Delivery) -> bool:
        """Judge a held delivery by what it holds, which may be an earlier revision's keys."""
        backend = next(b.name for b in self.backends.values() if b.id == delivery.backend_id)
        if backend not in self.estate.backends:
            return False
        provider = self.estate.backends[backend].provider
        return Reach(self.estate.tenants[tenant], backend, provider, place).permits(delivery.keys)


def place_of(delivery: Delivery, cluster: Cluster) -> Place:
    return Place(cluster.document["spec"]["environment"], cluster.name, delivery.namespace)


def _still_names(document: MappingDocument | None, place: Place) -> bool:
    return document is not None and any(
        (d.environment, d.namespace) == (place.environment, place.namespace)
        for d in document.spec.destinations
    )


def _names(delivery: Delivery) -> Iterator[tuple[object, ...]]:
    yield delivery.cluster_id, delivery.namespace, "object", delivery.name
    yield delivery.cluster_id, delivery.namespace, "secret", delivery.secret_name


def _settle_names(steps: list[Step]) -> None:
    """A name has one mapping. Whoever had it keeps it, and all other claims are contested."""
    staying = [step for step in steps if not step.ends]
    claims: dict[tuple[object, ...], int] = defaultdict(int)
    planned = {step.delivery.pk for step in steps}
    rivals = (d for d in _possible_rivals(s.delivery for s in staying) if d.pk not in planned)
    for delivery in (*rivals, *(step.delivery for step in staying)):
        for name in _names(delivery):
            claims[name] += 1
    for step in staying:
        is_holder = step.held_name and not step.takes_new_name
        step.delivery.contested = not is_holder and any(
            claims[name] > 1 for name in _names(step.delivery)
        )


def _possible_rivals(deliveries: Iterable[Delivery]) -> Iterator[Delivery]:
    clusters, names, secret_names = set(), set(), set()
    for delivery in deliveries:
        clusters.add(delivery.cluster_id)
        names.add(delivery.name)
        secret_names.add(delivery.secret_name)
    wanted = Delivery.objects.wanted().only("cluster_id", "namespace", "name", "secret_name")
    found = {
        rival.pk: rival
        for column, values in (("name", names), ("secret_name", secret_names))
        for batch in batches(values)
        for rival in wanted.filter(**{f"{column}__in": batch})
        if rival.cluster_id in clusters
    }
    return iter(found.values())


def _find_deletions(steps: list[Step]) -> None:
    """Note the Secrets that each write would cost, which include copies kept under its name."""
    new = {next(_names(step.delivery)): step.delivery for step in steps if step.is_new}
    clusters = {delivery.cluster_id for delivery in new.values()}
    earlier = Delivery.objects.filter(cluster_id__in=clusters).exclude(uid="")
    earlier = earlier.select_related("removal").defer("spec")
    for names in batches({delivery.name for delivery in new.values()}):
        for old in earlier.filter(name__in=names).order_by("id"):
            if successor := new.get(next(_names(old))):
                is_going = old.removal and not old.removal.keeps_secret and not old.ended_at
                going = {old.secret_name} if is_going else set()
                successor.owned_secrets = sorted(set(old.owned_secrets) - going)
    for step in steps:
        delivery = step.delivery
        delivery.doomed_secrets = [n for n in delivery.doomed_secrets if n != delivery.secret_name]
        if step.subject.edited and not delivery.block:
            # The previous revision may be written before this one is.
            step.deletes = delivery.secrets_at_risk(*step.previously_owned)
