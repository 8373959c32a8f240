"""The key browser, completion for the editor, and the portal's own policy."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from portal.catalogue import browsing, listings
from portal.catalogue.fields import awaits_fields
from portal.catalogue.policies import policies_for
from portal.fleet.queries import backends_for
from portal.web.filters import Filters, one_of, search_box
from portal.web.paging import page_of
from portal.web.requests import PageRequest


class KeyFilters(Filters):
    q = search_box("Search", "Part of a key")
    backend = one_of("backend")
    tenant = one_of("tenant")
    report = forms.ChoiceField(
        required=False,
        choices=[
            ("", "All keys"),
            (browsing.UNUSED, "Granted, and unused"),
            (browsing.UNROTATED, "Mapped, and not rotated"),
        ],
    )
    days = forms.IntegerField(
        required=False,
        label="Days without rotation",
        min_value=0,
        max_value=browsing.MOST_DAYS,
        widget=forms.NumberInput({"placeholder": f"{browsing.DEFAULT_DAYS} days"}),
    )


@require_safe
def key_list(request: PageRequest) -> HttpResponse:
    actor, filters = request.actor, KeyFilters(request)
    chosen, days = filters.chosen, filters.cleaned_data.get("days")
    days = browsing.DEFAULT_DAYS if days is None else days
    shown = listings.listings_for(actor, chosen.get("backend", ""))
    entries = browsing.entries_for(
        actor,
        shown,
        tenant=chosen.get("tenant", ""),
        search=chosen.get("q", ""),
        report=chosen.get("report", ""),
        days=days,
    )
    page = page_of(request, filters.narrow(entries))
    by_id = {listing.catalogue.id: listing for listing in shown}
    page.rows = [(by_id[entry.catalogue_id], entry) for entry in page]
    context = {
        "page": page,
        "filters": filters,
        "report": chosen.get("report"),
        "days": days,
        "listings": shown,
        "backends": backends_for(actor).values_list("name", flat=True),
    }
    return render(request, "catalogue/keys.html", context)


@require_safe
def suggestions(request: PageRequest, tenant: str) -> HttpResponse:
    """Gets a row of the mapping's form, and in `field` the name of the input that is typed in."""
    field, backend = request.GET.get("field", ""), request.GET.get("spec.backend", "")
    reference, _, part = field.rpartition(".")
    backend = request.GET.get(f"{reference.rpartition('.')[0]}.backend") or backend
    key = request.GET.get(f"{reference}.key", "").strip()[:512]
    suggest = browsing.suggest_fields if part == "property" else browsing.suggest_keys
    choices = suggest(request.actor, tenant, backend, key)
    response = render(request, "catalogue/suggestions.html", {"choices": choices})
    if part == "property" and awaits_fields(request.actor, tenant, backend, key):
        trigger_client_event(response, "fields-awaited")
    return response


@require_POST
def refresh(request: PageRequest, name: str) -> HttpResponse:
    listings.request_listing(request.actor, name)
    messages.success(request, "A worker lists the backend again within seconds.")
    return redirect("web:backend", name)


@require_safe
def policy(request: PageRequest, name: str) -> HttpResponse:
    context = {"name": name, "policies": policies_for(request.actor, name)}
    return render(request, "catalogue/policy.html", context)
