"""Finding mappings and deliveries, within what an actor may see."""

import re
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from portal.actors import Actor
from portal.fleet.queries import clusters_for, environments_for
from portal.mappings.models import Mapping
from portal.mappings.queries import deliveries_for, exposures_for, mappings_for
from portal.mappings.states import Cause, State
from portal.web.filters import DeliveryFilters, MappingFilters

_ORDERS = {"": ("tenant__name", "name"), "name": ("name", "id"), "changed": ("-updated_at", "id")}
_SEARCHED_FIELDS = "name|externalSecretName|key|path|namespace|cluster"


def find_mappings(actor: Actor, filters: MappingFilters) -> QuerySet[Mapping]:
    chosen = filters.chosen
    its_deliveries = deliveries_for(actor).filter(mapping=OuterRef("pk"))
    mappings = mappings_for(actor, removed_too=True).filter(
        Q(removed_at=None) | Exists(its_deliveries)
    )
    mappings = filters.narrow(mappings, tenant="tenant__name", backend="backend__name")
    if chosen.keys() & {"state", "environment"}:
        matching = filters.narrow(its_deliveries, environment="cluster__environment__name")
        mappings = mappings.filter(Exists(_shown_as(matching, chosen.get("state", ""))))
    if term := chosen.get("q"):
        mappings = mappings.alias(text=Cast("document", TextField()))
        mappings = mappings.filter(_mentions(actor, term, its_deliveries))
    return mappings.order_by(*_ORDERS[chosen.get("sort", "")])


def _mentions(actor: Actor, term: str, its_deliveries: QuerySet[Any]) -> Q:
    # People search for the key that they see in the backend, not for its placeholder.
    environments = environments_for(actor).values_list("name", flat=True) if "/" in term else ()
    spellings = {term, *(term.replace(name, "${environment}") for name in environments)}
    found = Q()
    for spelling in sorted(spellings):
        # The plain test is quick, and spares most rows the exact one.
        in_a_field = f'"({_SEARCHED_FIELDS})": "[^"]*{re.escape(spelling)}'
        found |= Q(text__icontains=spelling) & Q(text__iregex=in_a_field)
    exposures = exposures_for(actor).filter(key=term, valid_to=None)
    if users := set(exposures.values_list("delivery__mapping_id", flat=True)):
        found |= Q(id__in=users)
    if clusters := list(clusters_for(actor).filter(name__icontains=term).values_list("id")):
        found |= Q(Exists(its_deliveries.filter(cluster_id__in=[id_ for (id_,) in clusters])))
    return found


def find_deliveries(actor: Actor, filters: DeliveryFilters) -> QuerySet[Any]:
    deliveries = filters.narrow(
        deliveries_for(actor), tenant="tenant__name", cluster="cluster__name"
    )
    chosen = filters.chosen
    return _shown_as(deliveries, chosen.get("state", ""), chosen.get("cause", "")).order_by("-id")


def _shown_as(deliveries: QuerySet[Any], state: str, cause: str = "") -> QuerySet[Any]:
    """What is shown has no index. Unless the cluster is unreachable, it is also what is stored."""
    for column, value in (("state", state), ("cause", cause)):
        if value:
            deliveries = deliveries.filter(**{f"shown_{column}": value})
            if value not in (State.UNREACHABLE, Cause.NOT_OBSERVED):
                deliveries = deliveries.filter(**{column: value})
    return deliveries
