"""The history of a document of any kind, and going back in it."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.changes import proposing
from portal.changes.queries import record_for, revisions_for
from portal.documents.diffs import unified_diff
from portal.documents.fields import Ref
from portal.mappings.queries import mappings_for
from portal.web.confirming import confirmation_page
from portal.web.kept_forms import resumable
from portal.web.links import named, url_of
from portal.web.paging import page_of
from portal.web.requests import PageRequest


@require_safe
def history(request: PageRequest, kind: str, name: str, tenant: str = "") -> HttpResponse:
    actor, ref = request.actor, Ref(kind, name, tenant)
    revisions = revisions_for(actor, ref)
    page = page_of(request, revisions, size=10)
    earlier = revisions.filter(number__in=[revision.number - 1 for revision in page])
    documents = dict(earlier.values_list("number", "document"))
    page.rows = [(r, unified_diff(documents.get(r.number - 1), r.document)) for r in page]
    record = (
        mappings_for(actor, removed_too=True).get(tenant__name=tenant, name=name)
        if tenant
        else record_for(actor, ref)
    )
    return render(request, "changes/revisions.html", {"record": record, "page": page})


@resumable
def roll_back(
    request: PageRequest, kind: str, name: str, number: int, tenant: str = ""
) -> HttpResponse:
    ref = Ref(kind, name, tenant)
    return confirmation_page(
        request,
        partial(proposing.roll_back, request.actor, ref, number),
        title=f"Roll {named(ref)} back to revision {number}",
        verb="Roll back",
        back=url_of(ref, "revisions"),
        next_url=url_of(ref),
    )
