"""The editor page. Every button posts the whole form with an `action`, and gets it back."""

import uuid
from collections.abc import Sequence

from django.http import HttpResponse
from django.shortcuts import render

from portal.catalogue.fields import request_fields
from portal.changes.models import Change
from portal.changes.notes import is_note
from portal.documents.canonical import Json, digest_of
from portal.documents.diffs import to_yaml, unified_diff
from portal.documents.fields import Ref
from portal.documents.kinds import Document
from portal.documents.loading import load
from portal.documents.mapping import MappingDocument
from portal.documents.problems import InvalidDocuments, Problem
from portal.refusals import Malformed, Refusal
from portal.web import confirming
from portal.web.editor.binding import bind, place_problems, place_warnings, suggestions
from portal.web.editor.controls import WRITE_ONLY, Misfit, expect, put
from portal.web.editor.drafts import Draft
from portal.web.editor.mapping_form import typed_keys
from portal.web.editor.presets import PRESETS, Preset
from portal.web.editor.preview import preview_of
from portal.web.editor.subjects import Subject, subject_for
from portal.web.editor.waiting import waiting_mapping
from portal.web.editor.warnings import warnings_for
from portal.web.links import may_propose
from portal.web.requests import PageRequest, form_page, form_status


@form_page
def create(request: PageRequest, kind: str, tenant: str = "") -> HttpResponse:
    return edit(request, kind, "", tenant)


@form_page
def edit(request: PageRequest, kind: str, name: str, tenant: str = "") -> HttpResponse:
    return _respond(request, Ref(kind, name, tenant))


@form_page
def edit_waiting(request: PageRequest, change_id: uuid.UUID, name: str) -> HttpResponse:
    subject = waiting_mapping(request.actor, change_id, name, is_open=request.method == "POST")
    return _respond(request, subject.ref, subject)


def _respond(request: PageRequest, ref: Ref, subject: Subject | None = None) -> HttpResponse:
    try:
        return Editor(request, ref, subject).respond()
    except Misfit:
        raise Malformed("The form was not as this page made it. Open the page again.") from None


class Editor:
    """Holds what was typed: as `draft` on the form tab, or as `yaml` on the other."""

    def __init__(self, request: PageRequest, ref: Ref, subject: Subject | None = None) -> None:
        self.request = request
        self.subject = subject = subject or subject_for(request.actor, ref)
        self.draft: Draft | None = None
        self.yaml = ""
        self.base_revision = subject.version
        if request.method != "POST":
            self.draft = Draft.of_document(subject.sections, subject.document)
            return
        self.base_revision = request.POST.get("base_revision", "")
        if not self.base_revision:
            raise Misfit
        if "yaml" in request.POST and subject.has_yaml_tab:
            self.yaml = request.POST.get("yaml", "")
        else:
            self.draft = Draft.submitted(subject.sections, request.POST)

    def respond(self) -> HttpResponse:
        action = self.request.POST.get("action", "")
        template = "editor/preview.html" if action == "preview" else "editor/page.html"
        try:
            return self._act(action, template)
        except InvalidDocuments as error:
            return self._render(template, refusal=Malformed.of(error))
        except Refusal as refusal:
            return self._render(template, refusal=refusal)

    def _act(self, action: str, template: str) -> HttpResponse:
        draft, focus = self.draft, ""
        match action.split(":"):
            case ["save" | "plan"]:
                return self._save(template)
            case ["preview"]:
                return self._preview(template)
            case ["rebase", version] if version:
                self.base_revision = version
            case ["yaml"] if draft and self.subject.has_yaml_tab:
                self.yaml, self.draft = to_yaml(draft.document()), None
            case ["form"] if not draft:
                self.draft = self._draft_of_yaml()
            case ["add", path] if draft:
                focus = draft.add_row(path)
            case ["remove", path, position] if draft:
                draft.remove_row(path, position)
                focus = path
            case ["preset", name] if draft:
                filled = expect(PRESETS.get(name), Preset).applied_to(draft.document())
                self.draft = Draft.of_document(self.subject.sections, filled)
        return self._render(template, focus=focus)

    def _loaded_yaml(self) -> object:
        values = load(self.yaml)
        if len(values) != 1:
            message = "This page edits exactly one document."
            raise InvalidDocuments([Problem("", "", "one-document", message)])
        return values[0]

    def _draft_of_yaml(self) -> Draft:
        """An unfinished document may move to the form too, as long as the form can show it."""
        value = self._loaded_yaml()
        try:
            document = self.subject.parse(value).normalised()
        except InvalidDocuments as unfinished:
            if any(problem.code == "immutable-field" for problem in unfinished.problems):
                raise
            try:
                return Draft.of_document(self.subject.sections, expect(value, dict))
            except Misfit:
                raise unfinished from None
        return Draft.of_document(self.subject.sections, document)

    def _document(self) -> Document:
        if self.draft is None:
            return self.subject.parse(self._loaded_yaml())
        document = self.draft.document()
        for path, credential in self._typed_credentials().items():
            put(document, path, credential)
        return self.subject.parse(document)

    def _typed_credentials(self) -> dict[str, str]:
        controls = (control for section in self.subject.sections for control in section.controls)
        typed = {
            c.path: self.request.POST.get(c.path, "") for c in controls if c.codec is WRITE_ONLY
        }
        return {path: text.strip() for path, text in typed.items() if text.strip()}

    def _preview(self, template: str) -> HttpResponse:
        actor, subject = self.request.actor, self.subject
        if self.draft and subject.grants:
            # Before the document is whole, since the field is what its author fills in next.
            request_fields(actor, subject.ref.tenant, *typed_keys(self.draft.data))
        document = expect(self._document(), MappingDocument)
        change = subject.preview(actor, document, self.base_revision)
        change.warnings = self._warnings(document, change)
        preview = preview_of(actor, document, change)
        return self._render(template, warnings=preview.warnings, preview=preview)

    def _warnings(self, document: MappingDocument, change: Change) -> list[Json]:
        """A plan is made without the reason and the ticket, so it asks for them even if typed."""
        given = [f"{name}-required" for name in ("reason", "ticket") if self.request.POST.get(name)]
        warnings = warnings_for(self.request.actor, document, change)
        return [warning for warning in warnings if warning["code"] not in given]

    def _save(self, template: str) -> HttpResponse:
        request, subject = self.request, self.subject
        submit = subject.submitter(request.actor, self._document, self.base_revision)
        confirmation = confirming.plan(request, submit)
        document, change, warnings = self._document(), confirmation.change, []
        if isinstance(document, MappingDocument) and change.state != Change.State.UNCHANGED:
            warnings = change.warnings = self._warnings(document, change)
        # Not their texts, which hold the time of the last listing.
        doubts = sorted({(w["code"], w["field"]) for w in warnings if not is_note(w["code"])})
        warned = digest_of(doubts) if doubts and not change.approvals_needed else ""
        wants_a_look = (
            confirmation.is_consequential
            or warned
            or subject.needs_a_look(change)
            or request.POST["action"] == "plan"
            or "planned" in request.POST  # A plan is on screen, so no other may be committed.
        )
        has_looked = confirmation.was_given(request) and warned in ("", request.POST.get("warned"))
        if wants_a_look and not has_looked:
            return self._render(
                template, warnings=warnings, confirmation=confirmation, warned=warned
            )
        return confirming.carry_out(request, submit, confirmation, subject.next_url(document))

    def _overwritten(self) -> str:
        """What saving a stale draft would do to the present version, if the draft can be read."""
        try:
            return unified_diff(self.subject.document, self._document().normalised())
        except InvalidDocuments:
            return ""

    def _render(
        self,
        template: str,
        refusal: Refusal | None = None,
        warnings: Sequence[Json] = (),
        **context: object,
    ) -> HttpResponse:
        request, subject = self.request, self.subject
        sections = bind(self.draft) if self.draft else []
        problems = confirming.problems_of(refusal, is_new=subject.is_new) if refusal else []
        is_stale = self.base_revision != subject.version and not subject.is_new
        if is_stale and refusal and refusal.code in ("base-moved", "digest-mismatch"):
            problems = [Problem("", "", refusal.code, subject.moved)]
        own = (w for w in warnings if subject.is_new or w["document"] == str(subject.ref))
        may_edit_all = may_propose(request.actor, subject.ref)
        context |= {
            "editor": self,
            "subject": subject,
            "sections": sections,
            "suggestions": suggestions(sections),
            "kept": self.draft.fields_without_control() if self.draft and may_edit_all else [],
            "problems": place_problems(sections, problems),
            "warned_fields": place_warnings(sections, (w for w in own if not is_note(w["code"]))),
            "presets": PRESETS if subject.grants and subject.is_new else {},
            "typed": request.POST or subject.initial,
            "is_stale": is_stale,
            "overwritten": self._overwritten() if is_stale else "",
            # With htmx, the browser keeps the input itself from one answer to the next.
            "credential_was_dropped": bool(self._typed_credentials()) and not request.htmx,
        }
        return render(request, template, context, status=form_status(request, refusal))
