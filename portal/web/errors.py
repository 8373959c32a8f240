"""The pages for requests that cannot be answered."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from portal.audit import log
from portal.documents.fields import Ref
from portal.refusals import Forbidden, Refusal
from portal.web.requests import PageRequest, identify

_TITLES = {
    400: "That could not be read",
    403: "You may not do this",
    404: "Nothing is here",
    409: "Something is in the way",
    429: "Too many attempts",
    500: "The portal failed",
    502: "The provider did not answer",
    503: "The portal is busy",
}


def _context(status: int, message: str) -> dict[str, object]:
    return {"status": status, "title": _TITLES.get(status, _TITLES[400]), "message": message}


def _record(request: HttpRequest, refusal: Refusal) -> None:
    if (actor := identify(request)).id:
        action = "page.read" if request.method == "GET" else "page.submit"
        # The route and not the path, which can hold whatever was pasted into the address bar.
        route = request.resolver_match.route if request.resolver_match else ""
        log.record_refusal(actor, log.Entry(action, Ref("Page", f"/{route}")), refusal)


def refused(request: PageRequest, refusal: Refusal) -> HttpResponse:
    _record(request, refusal)
    context = _context(refusal.status, refusal.message)
    response = render(request, "error.html", context, status=refusal.status)
    if request.htmx and request.method == "GET":
        response["HX-Refresh"] = "true"  # What a live page was showing has gone.
    return response


def session_ended(response: HttpResponse) -> HttpResponse:
    """Mark an answer, so that the script stays on a page that holds unsaved text."""
    response["Session-Ended"] = "true"
    return response


def csrf_failure(request: PageRequest, reason: str = "") -> HttpResponse:
    message = "The form has expired, or came from another site. Go back, reload and try again."
    # Signing in again in another tab is what usually outdates a form's token.
    return session_ended(refused(request, Forbidden(message, code="csrf")))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    context = _context(HTTPStatus.NOT_FOUND, "There is no page at this address.")
    return render(request, "error.html", context, status=HTTPStatus.NOT_FOUND)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _standalone(HTTPStatus.BAD_REQUEST, "The request is too large, or is not well formed.")


def server_error(request: HttpRequest) -> HttpResponse:
    message = "Try again. If it fails again, a platform admin finds the cause in the server's log."
    return _standalone(HTTPStatus.INTERNAL_SERVER_ERROR, message)


def _standalone(status: int, message: str) -> HttpResponse:
    """Render without the request, since its session or the database may be what failed."""
    return HttpResponse(render_to_string("error.html", _context(status, message)), status=status)
