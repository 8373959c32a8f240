"""What the audit log keeps of an HTTP request."""

import uuid
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from portal.actors import Actor

Handler = Callable[[HttpRequest], HttpResponse]


def request_id_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        request_id = request.META["portal.request_id"] = str(uuid.uuid4())
        response = get_response(request)
        response["X-Request-ID"] = request_id
        return response

    return middleware


def visitor(request: HttpRequest) -> Actor:
    """Return the actor of a request whose sender is not known yet."""
    return Actor(
        "anonymous",
        source_address=request.META.get("REMOTE_ADDR", ""),
        request_id=request.META.get("portal.request_id", ""),
    )
