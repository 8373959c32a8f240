"""Carries a new credential over a redirect, so that reloading its page makes no other.

The browser holds it encrypted, in a cookie. The session holds only the key, until the page is
shown. So the database never has the credential, and a cookie that was kept is worthless.
"""

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.encoding import escape_uri_path

from portal.documents.canonical import Json
from portal.web.requests import PageRequest

_COOKIE = "shown_once"
_SECONDS = 300


def redirect_to_show(
    request: PageRequest, credential: str, route: str, *arguments: object
) -> HttpResponse:
    """The view of `route` must answer with `render_showing`."""
    response, key = HttpResponseRedirect(reverse(route, args=arguments)), Fernet.generate_key()
    request.session[_COOKIE] = {"key": key.decode(), "path": response.url}
    response.set_cookie(
        _COOKIE,
        Fernet(key).encrypt(credential.encode()).decode(),
        max_age=_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def render_showing(
    request: PageRequest, template: str, context: Json, status: int = 200
) -> HttpResponse:
    """Render a page, with the credential that waits for it as `secret`."""
    waiting = request.session.get(_COOKIE, {})
    is_opened = request.method == "GET" and not request.htmx
    if not is_opened or waiting.get("path") != escape_uri_path(request.path):
        return render(request, template, context, status=status)
    del request.session[_COOKIE]
    try:
        secret = Fernet(waiting["key"]).decrypt(request.COOKIES.get(_COOKIE, "")).decode()
    except InvalidToken:
        secret = ""
        messages.warning(request, "What you made here can no longer be shown. Make another.")
    response = render(request, template, context | {"secret": secret}, status=status)
    response.delete_cookie(_COOKIE, samesite="Strict")
    return response
