"""Tells the events of a removed tenant from those of the tenant that has its name now."""

from collections.abc import Collection

from django.db.models import Count, Exists, Max, OuterRef, Q

from portal.audit.models import AuditEvent

# Work that a tenant leaves behind goes on making events, and names are used again. An object
# becomes the newcomer's with one of these actions. Those that are named by an id never do.
_TAKEN_OVER_BY = ("mapping.create", "store.write", "generator.write")
_ABOUT_A_LEFTOVER = Q(action__startswith="delivery.") | Q(
    object_kind__in=("SecretStore", "Generator", "Token", "Channel", "Change", "Adoption")
)


def of_former_tenants(names: Collection[str]) -> Q:
    """Select the events that belong to an earlier tenant of one of these names."""
    creations = (
        AuditEvent.objects.filter(action="tenant.create", outcome="success", tenant__in=names)
        .values("tenant")
        .annotate(count=Count("*"), latest=Max("sequence"))
        .filter(count__gt=1)
    )
    found = Q(pk__in=[])
    for tenant, created in creations.values_list("tenant", "latest"):
        found |= Q(tenant=tenant) & (Q(sequence__lt=created) | _left_over(tenant, created))
    return found


def _left_over(tenant: str, created: int) -> Q:
    events = AuditEvent.objects.filter(tenant=tenant, outcome="success")
    before = events.filter(sequence__lt=created)
    same_object = Q(object_kind=OuterRef("object_kind"), object_name=OuterRef("object_name"))
    taken_over = events.filter(
        same_object,
        action__in=_TAKEN_OVER_BY,
        sequence__gt=created,
        sequence__lte=OuterRef("sequence"),
    )
    of_an_old_change = Q(Exists(before.filter(change_id=OuterRef("change_id"))))
    of_an_old_object = Q(_ABOUT_A_LEFTOVER, Exists(before.filter(same_object)), ~Exists(taken_over))
    return of_an_old_change | of_an_old_object
