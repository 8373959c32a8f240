"""Downloads of documents, and of a cluster's plain manifests."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.fleet.queries import clusters_for, environments_for
from portal.refusals import Invalid, Malformed, NotFound, Refusal
from portal.tenants.access import tenants_for
from portal.transfer.exporting import Export, export_documents
from portal.transfer.plain_manifests import export_manifests
from portal.web.downloads import as_file
from portal.web.requests import PageRequest, form_status

_PLATFORM = "-platform"  # No tenant has such a name.


def _page(request: PageRequest, refusal: Refusal | None = None) -> HttpResponse:
    actor = request.actor
    context = {
        "tenants": tenants_for(actor).values_list("name", flat=True),
        "clusters": clusters_for(actor).filter(removed_at=None).values_list("name", flat=True),
        "environments": environments_for(actor).values_list("name", flat=True),
        "platform": _PLATFORM,
        "refusal": refusal,
    }
    return render(request, "transfer/export.html", context, status=form_status(request, refusal))


def _download(export: Export, name: str) -> HttpResponse:
    return as_file(export.yaml, f"{name}.yaml")


@require_safe
def export(request: PageRequest) -> HttpResponse:
    return _page(request)


@require_safe
def documents(request: PageRequest) -> HttpResponse:
    part = request.GET.get("part", "")
    if part == _PLATFORM:
        return _download(export_documents(request.actor, platform=True), "platform")
    return _download(export_documents(request.actor, tenant=part), part or "secret-portal")


@require_safe
def manifests(request: PageRequest) -> HttpResponse:
    fields = ("cluster", "environment", "labels", "tenant")
    given = {name: request.GET.get(name, "").strip() for name in fields}
    try:
        return _download(export_manifests(request.actor, **given), given["cluster"])
    except (Invalid, Malformed, NotFound) as refusal:
        return _page(request, refusal)
