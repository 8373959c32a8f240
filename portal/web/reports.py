"""What the pages of the five reports share: tabs, filters and export links."""

from collections.abc import Callable, Mapping
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict
from django.urls import reverse

from portal.evidence.checkpointing import last_verification
from portal.evidence.exporting import read_report
from portal.evidence.periods import time_zones
from portal.evidence.reports import REPORTS
from portal.evidence.reports.base import Report, Selection
from portal.refusals import Malformed
from portal.web.paging import Page
from portal.web.requests import PageRequest

_DAYS = {"as_of": "As of", "from": "First day", "to": "Last day"}
_LABELS = {
    "actor_name": "Actor",
    "object_kind": "Kind",
    "object_name": "Name",
    "change_id": "Change id",
    "key": "Key, or prefix*",
}
_FORMATS = {"csv": "CSV", "jsonl": "JSON Lines", "ocsf": "OCSF"}


class ReportForm(forms.Form):
    """Only draws the controls. The report itself says which values it takes."""

    time_zones = staticmethod(time_zones)

    def __init__(self, parameters: Mapping[str, tuple[str, ...]], data: QueryDict) -> None:
        super().__init__(initial=data.dict(), auto_id="filter-%s")
        self.fields = {name: _control(name, choices) for name, choices in parameters.items()}
        self.given = {name: str(data[name]) for name in parameters if data.get(name)}


def _control(name: str, choices: tuple[str, ...]) -> forms.Field:
    label = _DAYS.get(name) or _LABELS.get(name) or name.replace("_", " ").capitalize()
    if choices:
        options = [("", "Any"), *((choice, choice) for choice in choices)]
        return forms.ChoiceField(label=label, required=False, choices=options)
    attributes = {"type": "date" if name in _DAYS else "search"}
    if name == "time_zone":
        attributes |= {"list": "time-zones", "placeholder": "UTC"}
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attributes))


def section_context(request: PageRequest) -> dict[str, object]:
    """The tabs keep the period and the tenant, so that a question can be followed across them."""
    kept = {name: request.GET.get(name) for name in ("from", "to", "time_zone", "tenant")}
    query = urlencode({name: value for name, value in kept.items() if value})
    routes = {f"audit-{n}" if r.rows else "audit": r.title for n, r in REPORTS.items()}
    tabs = [
        {"path": reverse(f"web:{route}"), "label": label}
        for route, label in (routes | {"audit-packs": "Evidence packs"}).items()
    ]
    return {"tabs": tabs, "kept": query, "verification": last_verification(request.actor)}


def report_context(
    request: PageRequest, report: Report, page: Callable[[Selection], Page]
) -> dict[str, object]:
    """Read the report with the filters in the address. `page` picks the rows to show."""
    form = ReportForm(report.parameters, request.GET)
    try:
        selection = read_report(request.actor, report, form.given)
    except Malformed as refusal:
        found: dict[str, object] = {"refusal": refusal}
    else:
        found = {"period": selection.period, "page": page(selection)}
    query = f"?{urlencode(form.given)}" if form.given else ""
    exports = {
        label: reverse(f"web:audit-{report.name}-{name}") + query
        for name, label in _FORMATS.items()
        if name in report.formats
    }
    return section_context(request) | found | {"report": report, "form": form, "exports": exports}
