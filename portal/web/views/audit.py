"""Reading the audit log."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.audit.queries import read_events
from portal.changes.queries import changes_for
from portal.manifests.diffs import unified_diff
from portal.refusals import NotFound
from portal.web.filters import AuditFilters
from portal.web.paging import PAGE_SIZE, Page, url_with
from portal.web.requests import PageRequest


@require_safe
def event_list(request: PageRequest) -> HttpResponse:
    filters = AuditFilters(request)
    events = filters.narrow(read_events(request.actor, filters.chosen), before="sequence__lt")
    # By sequence and not by offset, because the log grows while it is read.
    found = list(events[: PAGE_SIZE + 1])
    page = Page(found[:PAGE_SIZE])
    if len(found) > PAGE_SIZE:
        page.next_url = url_with(request, "before", page.rows[-1].sequence)
    return render(request, "audit/list.html", {"page": page, "filters": filters})


@require_safe
def event_detail(request: PageRequest, sequence: int) -> HttpResponse:
    event = read_events(request.actor, {}).filter(sequence=sequence).first()
    if event is None:
        raise NotFound("audit event")
    context = {
        "event": event,
        "change": event.change_id and changes_for(request.actor).filter(id=event.change_id).first(),
        "difference": unified_diff(event.content["before"], event.content["after"]),
    }
    return render(request, "audit/detail.html", context)
