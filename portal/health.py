"""Probes. They need no token, and say nothing about the installation."""

from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.views.decorators.http import require_safe

from portal.operations import disk
from portal.operations.keys import is_key_wrong
from portal.requests import Handler

_BY_ADDRESS = ("/healthz", "/readyz", "/metrics")


def probe_middleware(get_response: Handler) -> Handler:
    """A kubelet and Prometheus call a pod by its address, over HTTP, so no host is checked."""

    def middleware(request: HttpRequest) -> HttpResponse:
        view = resolve(request.path_info).func if request.path_info in _BY_ADDRESS else get_response
        response: HttpResponse = view(request)
        return response

    return middleware


@require_safe
def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
def ready(request: HttpRequest) -> JsonResponse:
    if disk.is_full():
        return JsonResponse({"status": "data folder full"}, status=503)
    try:
        # The database may have been away at start-up, or the key rotated since.
        if is_key_wrong():
            return JsonResponse({"status": "wrong encryption key"}, status=503)
    except Error:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})
