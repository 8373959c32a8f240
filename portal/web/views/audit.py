"""Reading the audit log."""

import re

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.audit.models import AuditEvent
from portal.audit.queries import read_events
from portal.changes.queries import changes_for
from portal.documents.diffs import unified_diff
from portal.evidence.reports import REPORTS
from portal.evidence.reports.events import newest_first
from portal.refusals import NotFound
from portal.web.paging import PAGE_SIZE, Page, url_with
from portal.web.reports import report_context
from portal.web.requests import PageRequest


@require_safe
def event_list(request: PageRequest) -> HttpResponse:
    context = report_context(
        request, REPORTS["events"], lambda selection: _page(request, newest_first(selection))
    )
    return render(request, "audit/list.html", context)


def _page(request: PageRequest, events: QuerySet[AuditEvent]) -> Page:
    # By sequence and not by offset: the log grows while it is read, and every page costs the same.
    if re.fullmatch(r"[0-9]{1,18}", before := request.GET.get("before", "")):
        events = events.filter(sequence__lt=before)
    found = list(events[: PAGE_SIZE + 1])
    page = Page(found[:PAGE_SIZE])
    if len(found) > PAGE_SIZE:
        page.next_url = url_with(request, "before", page.rows[-1].sequence)
    return page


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
