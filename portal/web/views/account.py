"""One's own account: address, roles, second factor, and the link to the provider."""

import base64
import re
from collections.abc import Callable
from functools import wraps

import qrcode
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.accounts import passwords, second_factor, users
from portal.documents.canonical import Json
from portal.refusals import Refusal
from portal.tenants import people
from portal.web.requests import PageRequest, form_page, form_status
from portal.web.shown_once import redirect_to_show, render_showing
from portal.web.views import sign_on

View = Callable[[PageRequest], HttpResponse]


def _page(request: PageRequest, *, refusal: Refusal | None = None) -> HttpResponse:
    user = users.self_or_user_named(request.actor, request.actor.name)
    context = {
        "person": user,
        "access": people.access_of(user),
        "has_password": settings.LOCAL_SIGN_IN and user.has_usable_password(),
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
        "refusal": refusal,
    }
    return render_showing(request, "accounts/account.html", context, form_status(request, refusal))


def _show_codes(request: PageRequest, codes: list[str]) -> HttpResponse:
    return redirect_to_show(request, "\n".join(codes), "web:account")


def _refused_in_place(view: View) -> View:
    @wraps(view)
    def respond(request: PageRequest) -> HttpResponse:
        try:
            return view(request)
        except Refusal as refusal:
            if not refusal.recorded:
                raise
            return _page(request, refusal=refusal)

    return respond


def _confirm(request: PageRequest, action: str) -> None:
    passwords.confirm_password(request.actor, action, request.POST.get("password", ""))
    passwords.confirm_code(request.actor, action, request.POST.get("code", ""))


@form_page
@_refused_in_place
def account(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    users.set_email(request.actor, request.actor.name, request.POST.get("email", ""))
    messages.success(request, "Your address is saved.")
    return redirect("web:account")


@form_page
def enable_totp(request: PageRequest) -> HttpResponse:
    actor, refusal = request.actor, None
    is_on = users.self_or_user_named(actor, actor.name).has_second_factor
    if is_on and request.method != "POST":
        return redirect("web:account")
    ciphertext = second_factor.resume_or_start(request.session.get("new_totp", ""))
    request.session["new_totp"] = ciphertext
    if request.method == "POST":
        try:
            passwords.confirm_password(actor, "user.enable-totp", request.POST.get("password", ""))
            codes = second_factor.enable(actor, ciphertext, request.POST.get("code", ""))
        except Refusal as obstacle:
            if is_on:  # The form of an older tab. Its key must not be offered for scanning.
                return _page(request, refusal=obstacle)
            refusal = obstacle
        else:
            del request.session["new_totp"]
            return _show_codes(request, codes)
    context = _for_the_app(ciphertext, actor.name)
    context |= {"refusal": refusal, "is_required": settings.REQUIRE_TOTP}
    return render(request, "accounts/totp.html", context, status=form_status(request, refusal))


def _for_the_app(ciphertext: str, name: str) -> Json:
    key = base64.b32encode(second_factor.reveal(ciphertext)).decode()
    code = qrcode.QRCode()
    code.add_data(second_factor.generator(ciphertext).get_provisioning_uri(name, "Secret Portal"))
    rows = code.get_matrix()
    squares = (f"M{x} {y}h1v1h-1z" for y, row in enumerate(rows) for x, on in enumerate(row) if on)
    return {"key": " ".join(re.findall("....", key)), "size": len(rows), "path": "".join(squares)}


@require_POST
@_refused_in_place
def disable_totp(request: PageRequest) -> HttpResponse:
    _confirm(request, "user.disable-totp")
    second_factor.disable(request.actor)
    messages.success(request, "Your second factor is off.")
    return redirect("web:account")


@require_POST
@_refused_in_place
def renew_recovery_codes(request: PageRequest) -> HttpResponse:
    _confirm(request, "user.renew-recovery-codes")
    return _show_codes(request, second_factor.renew_recovery_codes(request.actor))


@require_POST
@_refused_in_place
def link(request: PageRequest) -> HttpResponse:
    _confirm(request, "user.link")
    user = users.self_or_user_named(request.actor, request.actor.name)
    return sign_on.start_linking(request, user)
