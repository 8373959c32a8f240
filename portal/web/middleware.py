"""What every page gets without asking: sign-in, an actor, and refusals as pages."""

from collections.abc import Callable

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect

from portal.refusals import Refusal
from portal.requests import Handler
from portal.web import lifetimes
from portal.web.errors import refused, session_ended
from portal.web.requests import PageRequest, identify


def _is_page(request: HttpRequest) -> bool:
    return request.resolver_match is not None and request.resolver_match.app_name == "web"


class PageMiddleware:
    """Listed before the CSRF check, so that a visitor without a session is sent to sign in."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: PageRequest) -> HttpResponse:
        response = self.get_response(request)
        if _is_page(request):
            if request.htmx and isinstance(response, HttpResponseRedirect):
                # htmx would follow it unseen, and put a whole page inside the old one.
                response["HX-Redirect"] = response.url
                response.status_code = 200
            response["Cache-Control"] = "no-store"
        return response

    def process_view(
        self, request: PageRequest, view: Callable[..., HttpResponse], *_: object
    ) -> HttpResponse | None:
        if not _is_page(request):
            return None
        lifetimes.end_if_over(request)
        request.actor = identify(request)
        is_exempt = request.resolver_match and request.resolver_match.url_name in (
            "totp",
            "sign-out",
        )
        if not is_exempt and lifetimes.lacks_second_factor(request):
            return redirect("web:totp")
        if request.actor.id or not getattr(view, "login_required", True):
            return None
        return session_ended(redirect_to_login(_page_to_return_to(request)))

    def process_exception(self, request: PageRequest, error: Exception) -> HttpResponse | None:
        return refused(request, error) if isinstance(error, Refusal) and _is_page(request) else None


def _page_to_return_to(request: PageRequest) -> str:
    if request.htmx:
        return request.htmx.current_url_abs_path or "/"
    if request.method == "GET":
        return request.get_full_path()
    # The address of a form's action may take nothing but POST. Its page has the draft.
    origin, referrer = request.build_absolute_uri("/"), request.headers.get("Referer", "")
    return f"/{referrer.removeprefix(origin)}" if referrer.startswith(origin) else "/"
