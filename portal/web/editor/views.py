"""The editor page. Every button posts the whole form with an `action`, and gets it back."""

from django.http import HttpResponse
from django.shortcuts import render

from portal.changes.edits import Proposal
from portal.manifests.diffs import to_yaml
from portal.manifests.documents import Document
from portal.manifests.fields import Ref
from portal.manifests.loading import load
from portal.manifests.mapping import MappingDocument
from portal.manifests.problems import InvalidDocuments, Problem
from portal.refusals import Malformed, Refusal
from portal.web import confirming
from portal.web.editor.binding import bind, place_problems, suggestions
from portal.web.editor.controls import WRITE_ONLY, Misfit, expect, put
from portal.web.editor.drafts import Draft
from portal.web.editor.presets import PRESETS, Preset
from portal.web.editor.preview import preview_mapping
from portal.web.editor.subjects import subject_for
from portal.web.links import may_propose, url_of
from portal.web.requests import PageRequest, form_page, form_status


@form_page
def create(request: PageRequest, kind: str, tenant: str = "") -> HttpResponse:
    return edit(request, kind, "", tenant)


@form_page
def edit(request: PageRequest, kind: str, name: str, tenant: str = "") -> HttpResponse:
    try:
        return Editor(request, Ref(kind, name, tenant)).respond()
    except Misfit:
        raise Malformed("The form was not as this page made it. Open the page again.") from None


class Editor:
    """Holds what was typed: as `draft` on the form tab, or as `yaml` on the other."""

    def __init__(self, request: PageRequest, ref: Ref) -> None:
        self.request = request
        self.subject = subject = subject_for(request.actor, ref)
        self.draft: Draft | None = None
        self.yaml = ""
        self.base_revision = subject.revision
        if request.method != "POST":
            self.draft = Draft.of_document(subject.sections, subject.document)
            return
        try:
            self.base_revision = int(request.POST.get("base_revision", ""))
        except ValueError:
            raise Misfit from None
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
                document = expect(self._document(), MappingDocument)
                preview = preview_mapping(self.request.actor, document, self.base_revision)
                return self._render(template, preview=preview)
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

    def _save(self, template: str) -> HttpResponse:
        request = self.request
        submit = confirming.submitter(
            request.actor,
            lambda secret: Proposal([self._document()], (), secret, self.base_revision),
        )
        confirmation = confirming.plan(request, submit)
        wants_a_look = confirmation.is_consequential or request.POST["action"] == "plan"
        if wants_a_look and not confirmation.was_given(request):
            return self._render(template, confirmation=confirmation)
        return confirming.carry_out(request, submit, confirmation, url_of(self._document().ref))

    def _render(
        self, template: str, refusal: Refusal | None = None, **context: object
    ) -> HttpResponse:
        request, subject = self.request, self.subject
        sections = bind(self.draft) if self.draft else []
        problems = confirming.problems_of(refusal, is_new=subject.is_new) if refusal else []
        may_edit_all = may_propose(request.actor, subject.ref)
        context |= {
            "editor": self,
            "subject": subject,
            "sections": sections,
            "suggestions": suggestions(sections),
            "kept": self.draft.fields_without_control() if self.draft and may_edit_all else [],
            "problems": place_problems(sections, problems),
            "presets": PRESETS if subject.grants and subject.is_new else {},
            # With htmx, the browser keeps the input itself from one answer to the next.
            "credential_was_dropped": bool(self._typed_credentials()) and not request.htmx,
        }
        return render(request, template, context, status=form_status(request, refusal))
