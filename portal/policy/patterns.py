"""What is said of a destination that follows namespaces, or that shares one."""

from collections.abc import Iterator
from dataclasses import replace

from portal.documents.mapping import Destination, MappingDocument
from portal.documents.places import WILDCARD, Place
from portal.documents.problems import Finding
from portal.policy.estate import Estate
from portal.policy.grants import namespace_matches, namespace_patterns
from portal.policy.tenancy import NOT_SEPARATED
from portal.texts import counted, some_of

FOLLOWS_NAMESPACES = "follows-namespaces"
UNLISTED_ADVICE = (
    "It needs get and list on namespaces, which the roles on a cluster's Access tab give."
)

_FUTURE_NAMESPACE = "any-namespace"


def possible_match(estate: Estate, document: MappingDocument, sites: list[Place]) -> Place:
    """Where nothing matches yet, return a namespace that could, or else one that shows why not."""
    tenant, pattern = document.metadata.tenant, sites[0].namespace
    named = (pattern, *namespace_patterns(estate.tenants[tenant], sites[0].environment))
    examples = (name.replace(WILDCARD, _FUTURE_NAMESPACE) for name in named)
    names = [n for n in examples if namespace_matches(pattern, n, estate.reserved_namespaces)]
    granted = None
    for place in (replace(site, namespace=name) for name in names for site in sites):
        if estate.owns(tenant, place, document.object_names):
            return place
        if granted is None and estate.reach_of(tenant, "", place).has_namespace:
            granted = place
    return granted or sites[0]


def pattern_cautions(estate: Estate, document: MappingDocument) -> Iterator[Finding]:
    for index, destination in enumerate(document.spec.destinations):
        field = f"spec.destinations[{index}]"
        if destination.is_dynamic:
            yield field, FOLLOWS_NAMESPACES, _what_matches(estate, document, destination)
            clusters = {place.cluster for place in estate.places(destination)}
            if unlisted := estate.namespaces.unlisted(clusters):
                message = f"The portal has no current list of the namespaces of {some_of(unlisted)}"
                yield (
                    field,
                    "namespaces-unknown",
                    f"{message}, so more may match. {UNLISTED_ADVICE}",
                )
    tenant = document.metadata.tenant
    if any(grant.secrets for grant in estate.tenants[tenant].namespaces):
        places = estate.reached(document)
        if shared := {place.namespace for place in places if estate.is_guest(tenant, place)}:
            message = f"The tenant shares {some_of(shared)} with others. {NOT_SEPARATED}"
            yield "spec.destinations", "shared-namespace", message


def _what_matches(estate: Estate, document: MappingDocument, destination: Destination) -> str:
    places = list(estate.matches(document, destination))
    names, clusters = {p.namespace for p in places}, {p.cluster for p in places}
    now = "no namespace yet"
    if places:
        now = f"{counted(len(names), 'namespace')} on {counted(len(clusters), 'cluster')}"
        now += f" now: {some_of(names)}"
    who = "create or label" if destination.namespace_labels else "create"
    return (
        f"In {destination.environment}, {destination.selector} matches {now}. One that matches "
        "later, within the tenant's grants, gets the Secret with no further approval. So whoever "
        f"may {who} such a namespace gets it."
    )
