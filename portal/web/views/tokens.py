"""Personal API tokens."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.accounts import tokens
from portal.refusals import Malformed
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page


class TokenForm(forms.Form):
    label = forms.CharField(help_text="What it is for, such as the pipeline's name.")
    days = forms.IntegerField(
        label="Days until it expires", required=False, initial=90, help_text="Empty for never."
    )


@form_page
def token_list(request: PageRequest) -> HttpResponse:
    actor, form, secret = request.actor, TokenForm(request.POST or None), ""
    if form.is_valid():
        try:
            # Shown in this answer alone: a redirect would have to store it on the way.
            _, secret = tokens.create_token(actor, actor.name, **form.cleaned_data)
        except Malformed as refusal:
            for problem in refusal.problems:
                form.add_error(problem.field, problem.message)
        else:
            form = TokenForm()
    context = {"page": page_of(request, tokens.tokens_for(actor)), "form": form, "secret": secret}
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke(request: PageRequest, token_id: uuid.UUID) -> HttpResponse:
    tokens.revoke_token(request.actor, token_id)
    messages.success(request, "The token is revoked.")
    return redirect("web:tokens")
