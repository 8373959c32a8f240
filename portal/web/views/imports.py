"""Converting uploaded or pasted files, and proposing the result."""

from collections.abc import Iterator

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from portal.changes.edits import Proposal
from portal.fleet.queries import backends_for, environments_for
from portal.manifests.convert.target import Target
from portal.manifests.documents import read_documents
from portal.manifests.loading import MAX_BYTES, too_large
from portal.refusals import Invalid, Malformed
from portal.transfer.importing import convert_for
from portal.web import confirming
from portal.web.requests import PageRequest, form_page, form_status

MOST_SHOWN = 200


class TargetForm(forms.Form):
    """The selects only offer. What may be chosen is the domain's to say."""

    tenant = forms.CharField(widget=forms.Select)
    backend = forms.CharField(widget=forms.Select)
    environment = forms.CharField(widget=forms.Select)
    namespace = forms.CharField(required=False, help_text="For objects that name none.")
    store = forms.CharField(
        required=False, help_text="If the files read several stores: the one to convert."
    )

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.POST or None, initial=request.GET.dict())
        for field, names in (
            ("tenant", request.actor.tenants_where("editor")),
            ("backend", backends_for(request.actor).values_list("name", flat=True)),
            ("environment", environments_for(request.actor).values_list("name", flat=True)),
        ):
            self.fields[field].widget.choices = [(name, name) for name in names]


def _files(request: PageRequest) -> Iterator[tuple[str, bytes | str]]:
    uploads = request.FILES.getlist("files")
    if sum(upload.size or 0 for upload in uploads) > MAX_BYTES:
        raise too_large()
    yield from ((upload.name or "upload", upload.read()) for upload in uploads)
    if text := request.POST.get("text"):
        yield "pasted", text


@form_page
def convert(request: PageRequest) -> HttpResponse:
    """The input is never sent back, since it may hold a Secret."""
    form, conversion, refusal = TargetForm(request), None, None
    if form.is_valid():
        target = Target(**{name: value for name, value in form.cleaned_data.items() if value})
        try:
            conversion = convert_for(request.actor, _files(request), target)
        except (Invalid, Malformed) as error:
            refusal = error
    context = {
        "form": form,
        "conversion": conversion,
        "refusal": refusal,
        "may_import": bool(request.actor.tenants_where("editor")),
        "first": f":{MOST_SHOWN}",
        "most": MOST_SHOWN,
    }
    return render(request, "transfer/import.html", context, status=form_status(request, refusal))


@require_POST
def propose(request: PageRequest) -> HttpResponse:
    text = request.POST.get("documents", "")
    submit = confirming.submitter(
        request.actor, lambda secret: Proposal(read_documents(text), secret=secret)
    )
    return confirming.confirmation_page(
        request,
        submit,
        title="Propose the import",
        verb="Propose",
        back=reverse("web:convert"),
        template="transfer/propose.html",
        documents=text,
    )
