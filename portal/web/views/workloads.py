"""The report of Secrets by whether a workload names them."""

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.web.filters import Filters, one_of
from portal.web.paging import page_of
from portal.web.requests import PageRequest
from portal.workloads.queries import UNKNOWN, UNUSED, USED, uses_for


class UseFilters(Filters):
    use = forms.ChoiceField(
        required=False,
        choices=[("", "Nothing seen uses it"), (USED, "Used"), (UNKNOWN, "Not known")],
    )
    tenant = one_of("tenant")
    cluster = one_of("cluster")


@require_safe
def secret_uses(request: PageRequest) -> HttpResponse:
    filters = UseFilters(request)
    uses = filters.narrow(uses_for(request.actor), tenant="tenant__name", cluster="cluster__name")
    chosen = filters.chosen.get("use", UNUSED)
    context = {
        "page": page_of(request, uses.filter(use=chosen)),
        "filters": filters,
        "chosen": chosen,
        "counts": dict.fromkeys((USED, UNUSED, UNKNOWN), 0)
        | dict(uses.order_by().values_list("use").annotate(Count("id"))),
    }
    return render(request, "workloads/list.html", context)
