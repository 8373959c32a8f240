import hmac

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST

from portal.operations.metrics import exposition


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Its token opens nothing else, so a monitoring system needs no account."""
    if not settings.METRICS_TOKEN:
        return HttpResponse("Set PORTAL_METRICS_TOKEN to turn this on.\n", "text/plain", 404)
    given = request.headers.get("Authorization", "").encode()
    if not hmac.compare_digest(given, f"Bearer {settings.METRICS_TOKEN}".encode()):
        answer = "Send PORTAL_METRICS_TOKEN as a bearer token.\n"
        return HttpResponse(answer, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    try:
        series = exposition()
    except (InterfaceError, OperationalError):
        return HttpResponse("The database is not available.\n", "text/plain", 503)
    return HttpResponse(series, CONTENT_TYPE_LATEST, headers={"Cache-Control": "no-store"})
