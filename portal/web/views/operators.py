"""Operator profiles, and the files that install them."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.changes.queries import record_for
from portal.documents.fields import Ref
from portal.fleet.queries import profiles_for
from portal.operators.installation import InstallKit
from portal.posture.operators import attachments_of, clusters_by_profile
from portal.refusals import Forbidden, NotFound
from portal.web.downloads import as_file
from portal.web.removed import or_removed
from portal.web.requests import PageRequest

_KIND = "OperatorProfile"


@require_safe
def profile_list(request: PageRequest) -> HttpResponse:
    if not request.actor.reads_everything:
        raise Forbidden("Operator profiles are for platform admins and auditors.")
    clusters = clusters_by_profile(request.actor)
    rows = [(row, row.parsed.spec, clusters[row.name]) for row in profiles_for(request.actor)]
    return render(request, "operators/list.html", {"kind": _KIND, "rows": rows})


@require_safe
@or_removed(_KIND)
def profile_detail(request: PageRequest, name: str) -> HttpResponse:
    record = record_for(request.actor, Ref(_KIND, name))
    profile = record.parsed
    context = {
        "record": record,
        "spec": profile.spec,
        "installation": InstallKit(profile),
        "attachments": attachments_of(request.actor, profile),
    }
    return render(request, "operators/detail.html", context)


@require_safe
def download(request: PageRequest, name: str, file: str) -> HttpResponse:
    files = InstallKit(record_for(request.actor, Ref(_KIND, name)).parsed).files
    if file not in files:
        raise NotFound("file")
    return as_file(files[file], file, "text/plain")
