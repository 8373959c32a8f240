"""The sender's address behind reverse proxies, for the audit log and the sign-in throttle."""

from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from portal.requests import Handler


def forwarded_address_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.PROXY_COUNT:
            # Each proxy appends whom it heard from. What is further left, the sender wrote.
            hops = request.headers.get("X-Forwarded-For", "").split(",")
            with suppress(IndexError, ValueError):
                address = hops[-settings.PROXY_COUNT].strip().partition("%")[0]
                request.META["REMOTE_ADDR"] = str(ip_address(address))
        return get_response(request)

    return middleware
