"""Reports, exports and evidence packs."""

from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.documents.canonical import Json
from portal.evidence import checkpointing, packs, responses
from portal.evidence.exporting import export_report
from portal.evidence.reports.base import Report, Selection
from portal.evidence.snapshots import snapshot
from portal.refusals import Conflict, Malformed, Refusal
from portal.web.paging import Page, page_of
from portal.web.reports import ReportForm, report_context, section_context
from portal.web.requests import PageRequest, form_page, form_status

_TIMES = ("time", "valid_from", "valid_to")


@require_safe
def report_page(request: PageRequest, report: Report) -> HttpResponse:
    def page(selection: Selection) -> Page:
        with snapshot():
            found = page_of(request, report.rows(selection) if report.rows else [])
        return replace(found, rows=[_with_times(row) for row in found])

    return render(request, f"audit/{report.name}.html", report_context(request, report, page))


def _with_times(row: Json) -> Json:
    names = (name for name in row if row[name] and (name in _TIMES or name.endswith("_at")))
    return row | {name: datetime.fromisoformat(row[name]) for name in names}


@require_safe
def export(request: PageRequest, report: Report, form: str) -> StreamingHttpResponse:
    given = request.GET.dict()
    return responses.export_response(export_report(request.actor, report, form, given))


@require_safe
def public_keys(request: PageRequest) -> StreamingHttpResponse:
    return responses.key_response()


@require_POST
def verify_now(request: PageRequest) -> HttpResponse:
    checkpointing.request_verification(request.actor)
    messages.success(request, "A worker is checking the log. Reload this page for its result.")
    return redirect("web:audit")


@form_page
def pack_list(request: PageRequest) -> HttpResponse:
    data = request.POST if request.method == "POST" else request.GET
    form = ReportForm(dict.fromkeys(packs.PARAMETERS, ()), data)
    refusal: Refusal | None = None
    if request.method == "POST":
        try:
            packs.request_pack(request.actor, form.given)
            return redirect("web:audit-packs")
        except (Malformed, Conflict) as error:
            refusal = error
    found = list(packs.packs_for(request.actor))
    context = section_context(request) | {
        "form": form,
        "refusal": refusal,
        "packs": found,
        "is_building": any(pack.state == "pending" for pack in found),
    }
    return render(request, "audit/packs.html", context, status=form_status(request, refusal))


@require_safe
def pack_download(request: PageRequest, pack_id: UUID) -> StreamingHttpResponse:
    return responses.pack_response(request.actor, pack_id)
