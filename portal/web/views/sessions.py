"""Signing in and out, and setting one's password."""

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme, urlsafe_base64_decode
from django.views.decorators.http import require_POST

from portal.accounts import users
from portal.accounts.models import User
from portal.audit import log
from portal.manifests.fields import Ref
from portal.refusals import Forbidden
from portal.tenants.access import actor_for
from portal.web.requests import PageRequest, form_page


@login_not_required
@form_page
def sign_in(request: PageRequest) -> HttpResponse:
    form = AuthenticationForm(request, request.POST or None)
    if form.is_valid():
        auth.login(request, form.get_user())
        users.record_sign_in(actor_for(form.get_user(), request.actor))
        wanted = request.GET.get("next", "")
        is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
        return redirect(wanted if is_ours else "web:overview")
    if form.is_bound:
        users.record_failed_sign_in(request.actor, form.cleaned_data.get("username", ""))
    return render(request, "accounts/sign_in.html", {"form": form, "frame": None})


@require_POST
def sign_out(request: PageRequest) -> HttpResponse:
    users.record_sign_out(request.actor)
    auth.logout(request)
    return redirect("web:sign-in")


@login_not_required
@form_page
def set_password(request: PageRequest, uidb64: str, token: str) -> HttpResponse:
    user = _user_of_link(uidb64, token)
    if user is None:
        entry = log.Entry("user.set-password", Ref("User", ""), "refused", "link-invalid")
        log.record_anonymous_failure(request.actor, entry)
        raise Forbidden(
            "This link has been used, or has expired. Ask a platform admin for another."
        )
    form = SetPasswordForm(user, request.POST or None)
    if form.is_valid():
        users.set_password(actor_for(user, request.actor), user, form.cleaned_data["new_password1"])
        messages.success(request, "Your password is set. Sign in with it.")
        return redirect("web:sign-in")
    return render(request, "accounts/set_password.html", {"form": form, "frame": None})


def _user_of_link(uidb64: str, token: str) -> User | None:
    try:
        user = User.objects.get(id=urlsafe_base64_decode(uidb64).decode(), is_active=True)
    except (ValueError, ValidationError, User.DoesNotExist):
        return None
    return user if default_token_generator.check_token(user, token) else None


@form_page
def change_password(request: PageRequest) -> HttpResponse:
    user = User.objects.get(id=request.actor.user_id)
    form = PasswordChangeForm(user, request.POST or None)
    if form.is_valid():
        users.set_password(request.actor, user, form.cleaned_data["new_password1"])
        auth.update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed, and your other sessions have ended.")
        return redirect("web:overview")
    if form.has_error("old_password", "password_incorrect"):
        entry = log.Entry("user.set-password", user.ref, "refused", "wrong-credentials")
        log.record(request.actor, entry)
    return render(request, "accounts/change_password.html", {"form": form})
