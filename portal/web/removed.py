"""The page of a removed document. Changes, deliveries and mails go on linking to it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from portal.actors import Actor
from portal.changes.models import Revision
from portal.documents.fields import Ref
from portal.documents.kinds import KINDS
from portal.documents.screening import storable
from portal.mappings.queries import deliveries_for
from portal.refusals import NotFound
from portal.tenants.models import KeyGrant, NamespaceGrant
from portal.tenants.scoping import own_history
from portal.texts import noun
from portal.web.requests import PageRequest

View = Callable[..., HttpResponse]


def or_removed(kind: str) -> Callable[[View], View]:
    """Decorate the view of a document, to say what became of one that it does not find."""

    def decorate(view: View) -> View:
        @wraps(view)
        def wrapper(request: PageRequest, name: str) -> HttpResponse:
            try:
                return view(request, name)
            except NotFound:
                return removed_page(request, Ref(kind, name))

        return wrapper

    return decorate


def removed_page(request: PageRequest, ref: Ref) -> HttpResponse:
    """Also for a document that is still there, but no longer granted to the reader's tenants."""
    actor = request.actor
    record = KINDS[ref.kind].model.objects.filter(name=storable(ref.name)).first()
    if record is None or not (actor.reads_everything or _was_used_by(actor, record)):
        raise NotFound(noun(ref.kind))
    revisions = Revision.objects.filter(record_id=record.id, document__isnull=True)
    removal = revisions.select_related("change").order_by("number").last()
    context = {"record": record, "removal": removal if actor.reads_everything else None}
    response = render(request, "fleet/removed.html", context)
    if request.htmx:
        response["HX-Refresh"] = "true"  # A draining cluster's live page has seen it go.
    return response


def _was_used_by(actor: Actor, record: Any) -> bool:
    match record.kind:
        case "Cluster":
            return deliveries_for(actor, ended_too=True).filter(cluster=record).exists()
        case "Environment":
            namespaces = NamespaceGrant.objects.filter(environment=record)
            return own_history(actor, namespaces, "valid_from").exists()
        case "Backend":
            keys = KeyGrant.objects.filter(backend=record)
            return own_history(actor, keys, "valid_from").exists()
    return False
