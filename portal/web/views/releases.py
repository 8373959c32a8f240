"""Releasing mappings' objects, after a look at the plan."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.inventory.releasing import release
from portal.manifests.screening import storable
from portal.mappings.models import Delivery
from portal.mappings.queries import mapping_named
from portal.refusals import Conflict, Invalid, Malformed
from portal.web.confirming import Confirmation
from portal.web.requests import PageRequest, form_page, form_status


@form_page
def release_mapping(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    mapping_named(request.actor, tenant, name)
    return _release(request, tenant, [name])


@require_POST
def release_mappings(request: PageRequest) -> HttpResponse:
    paths = [storable(path).partition("/") for path in request.POST.getlist("mapping")]
    if len(tenants := {tenant for tenant, _, _ in paths}) != 1:
        raise Invalid("Select one or more mappings of one tenant.")
    return _release(request, tenants.pop(), [name for _, _, name in paths])


def _release(request: PageRequest, tenant: str, names: list[str]) -> HttpResponse:
    form = request.POST
    submit = partial(release, request.actor, tenant, names, cluster=form.get("cluster", ""))
    confirmation = refusal = None
    try:
        confirmation = Confirmation(submit(dry_run=True), [], "")
        if confirmation.was_given(request):
            change = submit(reason=form.get("reason", ""), ticket=form.get("ticket", ""))
            return redirect("web:change", change.id)
    except (Conflict, Invalid, Malformed) as obstacle:
        refusal = obstacle
    deliveries = Delivery.objects.wanted().filter(tenant__name=tenant, mapping__name__in=names)
    context = {
        "tenant": tenant,
        "names": names,
        "clusters": sorted(set(deliveries.values_list("cluster__name", flat=True))),
        "confirmation": confirmation,
        "refusal": refusal,
    }
    return render(request, "inventory/release.html", context, status=form_status(request, refusal))
