"""API tokens."""

import uuid
from collections.abc import Callable
from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from portal.accounts import tokens
from portal.accounts.models import Token
from portal.refusals import Malformed
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page
from portal.web.shown_once import redirect_to_show, render_showing


class TokenForm(forms.Form):
    label = forms.CharField(help_text="What it is for, such as the pipeline's name.")
    days = forms.IntegerField(
        label="Days until it expires", required=False, initial=tokens.usual_days
    )
    access = forms.ChoiceField(
        required=False, choices=[("full", "All that the roles allow"), ("read", "Read-only")]
    )

    def issue(self, create: Callable[..., tuple[Token, str]]) -> str:
        """Return the token's text, or "" if the form has errors to show."""
        if not self.is_valid():
            return ""
        label, days, access = (self.cleaned_data[name] for name in self.fields)
        days = tokens.usual_days() if days is None else days
        try:
            return create(label=label, days=days, read_only=access == "read")[1]
        except Malformed as refusal:
            for problem in refusal.problems:
                self.add_error(problem.field, problem.message)
            return ""


@form_page
def token_list(request: PageRequest) -> HttpResponse:
    actor, form = request.actor, TokenForm(request.POST or None)
    if secret := form.issue(partial(tokens.create_token, actor, actor.name)):
        return redirect_to_show(request, secret, "web:tokens")
    page = page_of(request, tokens.tokens_for(actor))
    page.rows = [(token, tokens.may_revoke(actor, token)) for token in page]
    return render_showing(request, "accounts/tokens.html", {"page": page, "form": form})


@require_POST
def revoke(request: PageRequest, token_id: uuid.UUID) -> HttpResponse:
    tokens.revoke_token(request.actor, token_id)
    messages.success(request, "The token is revoked.")
    owner = Token.objects.get(id=token_id).user
    if owner.is_service_account and "stay" in request.POST:
        return redirect("web:service-account", *owner.username.split("/"))
    return redirect("web:tokens")
