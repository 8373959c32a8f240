"""What the editor warns of: the plan's warnings, and what is wrong with the mapping already."""

import re
from collections.abc import Iterator

from portal.actors import Actor
from portal.catalogue.warnings import mapping_key_warnings
from portal.changes.edits import Proposal, Workspace
from portal.changes.models import Change
from portal.documents.canonical import Json
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.problems import Problem
from portal.mappings.queries import deliveries_for
from portal.mappings.states import Cause, State
from portal.tenants.access import tenant_named

_MOST_FAILURES = 20


def warnings_for(actor: Actor, document: MappingDocument, change: Change) -> list[Json]:
    """A plan checks only the deliveries that it writes, which are none until something differs."""
    tenant = tenant_named(actor, document.metadata.tenant)
    estate = Workspace(Proposal([document]), tenant).estate
    warnings = list(change.warnings)
    for problem in mapping_key_warnings(estate, document):
        if problem.as_dict() not in warnings:
            warnings.append(problem.as_dict())
    explained = {warning["field"] for warning in warnings}
    failures = (p for p in _failures(actor, document) if p.field not in explained)
    return warnings + [problem.as_dict() for problem in dict.fromkeys(failures)]


def _failures(actor: Actor, document: MappingDocument) -> Iterator[Problem]:
    """Find the references at which a delivery fails, and which the document still has."""
    failing = deliveries_for(actor).filter(
        tenant__name=document.metadata.tenant,
        mapping__name=document.metadata.name,
        backend__name__in=document.spec.backends,
        shown_state=State.FAILED,
        cause__in=[Cause.KEY_MISSING, Cause.KEY_DISABLED, Cause.PROPERTY_MISSING],
    )
    places = failing.order_by("id").values_list(
        "cluster__environment__name",
        "cluster__name",
        "namespace",
        "cluster__document__metadata__labels",
        "cause",
        "detail",
    )
    for environment, cluster, namespace, labels, cause, detail in places[:_MOST_FAILURES]:
        place = Place(environment, cluster, namespace, labels or {})
        part = "property" if cause == Cause.PROPERTY_MISSING else "key"
        for field, reference in document.spec.remote_refs():
            is_same_part = part == "key" or detail.endswith(f" {reference.property}.")
            whole_key = rf"(?:^| ){re.escape(place.expand(reference.key))}[.,]?(?: |$)"
            if is_same_part and re.search(whole_key, detail):
                message = f"This fails now in {environment}. {detail}"
                yield Problem(str(document.ref), f"{field}.{part}", cause, message)
