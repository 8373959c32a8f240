"""The mappings that are not delivered because of a revocation."""

from collections import Counter

from django.db.models import F, QuerySet

from portal.documents.places import Place
from portal.mappings.models import Delivery, Mapping, Removal
from portal.policy.grants import keys_at
from portal.policy.revocations import revoked_among


def revoked_at(mapping: Mapping, place: Place) -> list[str]:
    """Return those of a mapping's keys that fetch a revoked one in this place."""
    keys = keys_at(mapping.parsed.spec, place)
    return revoked_among(mapping.backend.parsed.spec, place.environment, keys)


def count_lost_deliveries(mappings: QuerySet[Mapping]) -> Counter[Mapping]:
    """Count for each mapping the deliveries that a revocation ended, and that it still wants."""
    ended = Delivery.objects.filter(
        change_id__in=Removal.objects.filter(is_revocation=True).values("change_id"),
        revision=F("mapping__revision"),
        cluster__removed_at=None,
    )
    rows = set(
        ended.values_list("mapping", "cluster__environment__name", "cluster__name", "namespace")
    )
    visible = mappings.filter(id__in=ended.values("mapping")).in_bulk() if rows else {}
    lost = ((visible[id_], Place(*place)) for id_, *place in rows if id_ in visible)
    return Counter(mapping for mapping, place in lost if revoked_at(mapping, place))
