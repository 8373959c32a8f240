"""What taking a name in a namespace means for others that have, or had, the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from portal.mappings.models import Delivery
from portal.mappings.steps import Step
from portal.records import batches


def _object_name(delivery: Delivery) -> tuple[object, ...]:
    return delivery.cluster_id, delivery.namespace, "object", delivery.name


def _names(delivery: Delivery) -> Iterator[tuple[object, ...]]:
    yield _object_name(delivery)
    yield delivery.cluster_id, delivery.namespace, "secret", delivery.secret_name


def settle_names(steps: list[Step]) -> None:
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


def find_deletions(steps: list[Step]) -> None:
    """Note the Secrets that each write would cost, which include copies kept under its name."""
    new = {_object_name(step.delivery): step.delivery for step in steps if step.is_new}
    clusters = {delivery.cluster_id for delivery in new.values()}
    earlier = Delivery.objects.filter(cluster_id__in=clusters).exclude(uid="")
    earlier = earlier.select_related("removal").defer("spec")
    for names in batches({delivery.name for delivery in new.values()}):
        for old in earlier.filter(name__in=names).order_by("id"):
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
