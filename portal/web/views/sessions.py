"""Signing in and out, and setting one's password."""

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm, UsernameField
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.accounts import password_links, passwords, users
from portal.accounts.limits import TooManyRequests
from portal.accounts.models import User
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.refusals import Forbidden, Refusal
from portal.tenants.access import actor_for
from portal.web import lifetimes
from portal.web.requests import PageRequest, form_page
from portal.web.views import sign_on


def _current_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "current-password"})
    return forms.CharField(label=label, strip=False, widget=widget)


class SignInForm(forms.Form):
    username = UsernameField(max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = _current_password("Password")


class ChangePasswordForm(SetPasswordForm):  # type: ignore[type-arg]
    old_password = _current_password("Old password")
    field_order = ["old_password"]


def _bare(request: PageRequest, name: str, refusal: Refusal | None, **more: object) -> HttpResponse:
    """Render a page for somebody who is not signed in."""
    context: Json = {
        "frame": None,
        "refusal": refusal,
        "has_passwords": settings.LOCAL_SIGN_IN,
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
    }
    response = render(request, f"accounts/{name}.html", context | more)
    if isinstance(refusal, TooManyRequests):
        response.status_code, response["Retry-After"] = refusal.status, refusal.retry_after
    return response


def _finish(request: PageRequest, user: User, method: str, wanted: str) -> HttpResponse:
    users.record_sign_in(actor_for(user, request.actor), method)
    return lifetimes.begin(request, user, method, wanted)


@login_not_required
@form_page
def sign_in(request: PageRequest) -> HttpResponse:
    form, wanted = SignInForm(request.POST or None), request.GET.get("next", "")
    if not form.is_valid():
        if form.is_bound:
            users.record_failed_sign_in(request.actor, form.cleaned_data.get("username", ""))
        return _bare(request, "sign_in", None, form=form)
    try:
        typed = form.cleaned_data
        user = passwords.check_password(request.actor, typed["username"], typed["password"])
    except Refusal as refusal:
        return _bare(request, "sign_in", refusal, form=form)
    if not user.has_second_factor:
        return _finish(request, user, "password", wanted)
    auth.logout(request)
    request.session.update({"awaiting_code": lifetimes.stamp(user), "next": wanted})
    lifetimes.keep_briefly(request)
    return redirect("web:sign-in-code")


@login_not_required
@form_page
def enter_code(request: PageRequest) -> HttpResponse:
    user, refusal = lifetimes.stamped_user(request.session.get("awaiting_code")), None
    if user is None:
        return redirect("web:sign-in")
    if request.method == "POST":
        try:
            kind = passwords.check_code(request.actor, user, request.POST.get("code", ""))
        except Refusal as obstacle:
            refusal = obstacle
        else:
            return _finish(request, user, f"password+{kind}", request.session["next"])
    return _bare(request, "code", refusal)


@require_POST
def sign_out(request: PageRequest) -> HttpResponse:
    users.record_sign_out(request.actor)
    auth.logout(request)
    return redirect("web:sign-in")


@login_not_required
@form_page
def set_password(request: PageRequest, uidb64: str, token: str) -> HttpResponse:
    user = password_links.user_of_link(uidb64, token)
    if user is None:
        entry = log.Entry("user.set-password", Ref("User", ""), "refused", "link-invalid")
        log.record_anonymous_failure(request.actor, entry)
        raise Forbidden(
            "This link has expired, has been used, or was replaced by a newer one. "
            "Ask a platform admin for another."
        )
    # Linking removes the second factor, so it takes more than this link where there is one.
    provider = settings.OIDC_NAME if settings.OIDC_ISSUER and not user.has_second_factor else ""
    if provider and "link" in request.POST:
        return sign_on.start_linking(request, user)
    if (request.POST or not provider) and not settings.LOCAL_SIGN_IN:
        entry = log.Entry("user.set-password", user.ref, "refused", "local-sign-in-off")
        log.record_anonymous_failure(request.actor, entry)
        passwords.require_local_sign_in()
    form = SetPasswordForm(user, request.POST or None)
    if form.is_valid():
        users.set_password(actor_for(user, request.actor), user, form.cleaned_data["new_password1"])
        messages.success(request, "Your password is set. Sign in with it.")
        return redirect("web:sign-in")
    return _bare(request, "set_password", None, form=form, provider=provider)


@form_page
def change_password(request: PageRequest) -> HttpResponse:
    user = User.objects.get(id=request.actor.user_id)
    form = ChangePasswordForm(user, request.POST or None)
    if form.is_valid():
        try:
            old = form.cleaned_data["old_password"]
            passwords.confirm_password(request.actor, "user.set-password", old)
        except Refusal as refusal:
            form.add_error("old_password", refusal.message)
        else:
            users.set_password(request.actor, user, form.cleaned_data["new_password1"])
            auth.update_session_auth_hash(request, user)
            messages.success(
                request, "Your password is changed, and your other sessions have ended."
            )
            return redirect("web:overview")
    return render(request, "accounts/change_password.html", {"form": form})
