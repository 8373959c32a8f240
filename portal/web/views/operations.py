"""Buttons that steer the workers: refresh, pause, overwrite and abandon."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from portal.documents.fields import Ref
from portal.mappings import operations
from portal.mappings.operations import RefreshOutcome
from portal.mappings.queries import deliveries_for
from portal.texts import counted
from portal.web.links import url_of
from portal.web.paging import PAGE_SIZE
from portal.web.requests import PageRequest

_MOST_SKIPPED_SHOWN = 500


def _report(request: PageRequest, outcomes: list[RefreshOutcome], back: str) -> HttpResponse:
    requested = counted(sum(len(o.requested) for o in outcomes), "delivery", "deliveries")
    summary = f"Refresh requested for {requested}. Each shows when the operator confirms it."
    skipped = [entry for outcome in outcomes for entry in outcome.skipped]
    if not skipped:
        messages.success(request, summary)
        return redirect(back)
    request.session["skipped"] = {
        "summary": summary,
        "skipped": [(delivery.id, why) for delivery, why in skipped[:_MOST_SKIPPED_SHOWN]],
        "total": len(skipped),
        "back": back,
    }
    return redirect("web:refresh-skipped")


@require_safe
def skipped_deliveries(request: PageRequest) -> HttpResponse:
    """What this session's last refresh left out. A page of its own, so a reload asks for none."""
    if (report := request.session.get("skipped")) is None:
        return redirect("web:deliveries")
    reasons = dict(report["skipped"])
    found = deliveries_for(request.actor, ended_too=True).filter(id__in=reasons).order_by("id")
    skipped = [(delivery, reasons[delivery.id]) for delivery in found]
    return render(request, "deliveries/skipped.html", report | {"skipped": skipped})


@require_POST
def refresh_delivery(request: PageRequest, delivery_id: int) -> HttpResponse:
    outcome = operations.refresh_delivery(request.actor, delivery_id)
    return _report(request, [outcome], reverse("web:delivery", args=[delivery_id]))


@require_POST
def refresh_mapping(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    outcome = operations.refresh_mapping(request.actor, tenant, name)
    return _report(request, [outcome], url_of(Ref("Mapping", name, tenant)))


@require_POST
def refresh_mappings(request: PageRequest) -> HttpResponse:
    back = f"{reverse('web:mappings')}?{request.GET.urlencode()}"
    paths = [path for path in request.POST.getlist("mapping") if path.isprintable()]
    if not 0 < len(paths) <= PAGE_SIZE:
        messages.info(request, f"Tick up to {PAGE_SIZE} mappings, then press Refresh.")
        return redirect(back)
    outcomes = [
        operations.refresh_mapping(request.actor, tenant, name)
        for tenant, _, name in (path.partition("/") for path in paths)
    ]
    return _report(request, outcomes, back)


@require_POST
def refresh_cluster(request: PageRequest, name: str) -> HttpResponse:
    outcome = operations.refresh_cluster(request.actor, name)
    return _report(request, [outcome], url_of(Ref("Cluster", name)))


@require_POST
def overwrite_delivery(request: PageRequest, delivery_id: int) -> HttpResponse:
    operations.overwrite_delivery(request.actor, delivery_id)
    messages.success(request, "The worker will act on the object as it is now.")
    return redirect("web:delivery", delivery_id)


@require_POST
def pause(request: PageRequest, kind: str, name: str = "") -> HttpResponse:
    target, paused = Ref(kind, name), "resume" not in request.POST
    reason = request.POST.get("reason", "")
    operations.set_paused(request.actor, target, paused=paused, reason=reason)
    if not paused:
        messages.success(request, "Resumed.")
    return redirect(url_of(target) if name else "web:overview")


@require_POST
def abandon_cluster(request: PageRequest, name: str) -> HttpResponse:
    operations.abandon_cluster(request.actor, name, reason=request.POST.get("reason", ""))
    messages.success(request, f"Abandoned {name}. What may remain there is a retained copy.")
    return redirect("web:retained-copies")
