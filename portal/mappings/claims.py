"""What taking a name in a namespace means for others that have, or had, the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from django.db.models import Exists, OuterRef, Q

from portal.mappings.models import Delivery, DeliveryQuerySet
from portal.mappings.steps import PLANNED_ON, Step
from portal.reads import Reads
from portal.records import batches


def _object_name(delivery: Delivery) -> tuple[object, ...]:
    return delivery.cluster_id, delivery.namespace, "object", delivery.name


def _names(delivery: Delivery) -> Iterator[tuple[object, ...]]:
    yield _object_name(delivery)
    yield delivery.cluster_id, delivery.namespace, "secret", delivery.secret_name


def settle_names(steps: list[Step], reads: Reads | None = None) -> None:
    """A name has one mapping. Whoever had it keeps it, and all other claims are contested."""
    staying = [step for step in steps if not step.ends]
    claims: dict[tuple[object, ...], int] = defaultdict(int)
    planned = {step.delivery.pk for step in steps}
    possible = _possible_rivals([step.delivery for step in staying], reads or Reads())
    rivals = (delivery for delivery in possible if delivery.pk not in planned)
    for delivery in (*rivals, *(step.delivery for step in staying)):
        for name in _names(delivery):
            claims[name] += 1
    for step in staying:
        is_holder = step.held_name and not step.takes_new_name
        step.delivery.contested = not is_holder and any(
            claims[name] > 1 for name in _names(step.delivery)
        )


def _bearing(column: str, deliveries: Iterable[Delivery]) -> Iterator[Q]:
    """Select, a batch at a time, what has one of these names in its namespace and cluster."""
    clusters = defaultdict(set)
    for delivery in deliveries:
        clusters[delivery.namespace, getattr(delivery, column)].add(delivery.cluster_id)
    for batch in batches(sorted(clusters), 500):
        namespaces, names = map(set, zip(*batch, strict=True))
        cluster_ids = set().union(*(clusters[name] for name in batch))
        yield Q(**{f"{column}__in": names}, namespace__in=namespaces, cluster_id__in=cluster_ids)


def _possible_rivals(deliveries: list[Delivery], reads: Reads) -> Iterable[Delivery]:
    wanted = Delivery.objects.wanted().only("cluster_id", "namespace", "name", "secret_name")
    pairs = zip_longest(
        _bearing("name", deliveries), _bearing("secret_name", deliveries), fillvalue=Q()
    )
    conditions = (by_name | by_secret for by_name, by_secret in pairs)
    found = (rival for some in conditions for rival in reads.of(wanted.filter(some), "secret_name"))
    return {rival.pk: rival for rival in found}.values()


def contested_beside(**holders: object) -> DeliveryQuerySet:
    """Select the contested deliveries that share a namespace with some of these."""
    wanted = Delivery.objects.wanted()
    here = {name: OuterRef(name) for name in ("cluster_id", "namespace")}
    return wanted.filter(Exists(wanted.filter(**holders, **here)), contested=True)


def find_deletions(steps: list[Step], reads: Reads | None = None) -> None:
    """Note the Secrets that each write would cost, which include copies kept under its name."""
    new = {_object_name(step.delivery): step.delivery for step in steps if step.is_new}
    earlier = Delivery.objects.exclude(uid="").prefetch_related("removal").defer("spec")
    for some in _bearing("name", new.values()):
        for old in (reads or Reads()).of(earlier.filter(some).order_by("id"), *PLANNED_ON):
            if successor := new.get(_object_name(old)):
                is_going = old.removal and not old.removal.keeps_secret and not old.ended_at
                going = set(filter(old.can_delete, old.owned_secrets)) if is_going else set()
                successor.owned_secrets = sorted(set(old.owned_secrets) - going)
    for step in steps:
        delivery = step.delivery
        delivery.doomed_secrets = [n for n in delivery.doomed_secrets if n != delivery.secret_name]
        if step.subject.edited and not delivery.block:
            # The previous revision may be written before this one is.
            step.deletes = delivery.secrets_at_risk(*step.previously_owned)
