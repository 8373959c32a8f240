"""What the logs keep of an HTTP request."""

import logging
import time
import uuid
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from portal import logs
from portal.actors import Actor

Handler = Callable[[HttpRequest], HttpResponse]

logger = logging.getLogger(__name__)


def request_id_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        request_id = request.META["portal.request_id"] = str(uuid.uuid4())
        logs.request_id.set(request_id)
        started = time.monotonic()
        response = get_response(request)
        response["X-Request-ID"] = request_id
        if match := request.resolver_match:
            # The route and not the path, which can hold a password link.
            fields = {
                "method": request.method,
                "route": match.route,
                "status": response.status_code,
            }
            timed = fields | {"milliseconds": round(1000 * (time.monotonic() - started))}
            logger.info("%s /%s %s", *fields.values(), extra={"fields": timed})
        return response

    return middleware


def visitor(request: HttpRequest) -> Actor:
    """Return the actor of a request whose sender is not known yet."""
    return Actor(
        "anonymous",
        source_address=request.META.get("REMOTE_ADDR", ""),
        request_id=request.META.get("portal.request_id", ""),
    )
