"""Releasing mappings' objects, after a look at the plan."""

from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from portal.changes.models import Change
from portal.inventory.releasing import release
from portal.manifests.screening import storable
from portal.mappings.models import Delivery
from portal.mappings.queries import mapping_named
from portal.refusals import Invalid
from portal.web.confirming import confirmation_page, plan_without_choice
from portal.web.requests import PageRequest, form_page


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
    actor, cluster = request.actor, request.POST.get("cluster", "")

    def submit(*, secret: str, reason: str = "", ticket: str = "", dry_run: bool = False) -> Change:
        return release(
            actor, tenant, names, cluster=cluster, reason=reason, ticket=ticket, dry_run=dry_run
        )

    deliveries = Delivery.objects.wanted().filter(tenant__name=tenant, mapping__name__in=names)
    what = f"{len(names):,} mappings of {tenant}" if names[1:] else f"{tenant}/{names[0]}"
    return confirmation_page(
        request,
        submit,
        title=f"Release {what}",
        verb="Release",
        back=reverse("web:mappings"),
        make_plan=plan_without_choice,
        template="inventory/release.html",
        tenant=tenant,
        names=names,
        clusters=sorted(set(deliveries.values_list("cluster__name", flat=True))),
    )
