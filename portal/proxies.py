"""The sender's address behind reverse proxies, for the audit log and the sign-in throttle."""

import re
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from portal.requests import Handler

# Some proxies, such as Azure's Application Gateway, add the sender's port.
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def forwarded_address_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.PROXY_COUNT:
            # Each proxy appends whom it heard from. What is further left, the sender wrote.
            hops = request.headers.get("X-Forwarded-For", "").split(",")
            with suppress(IndexError, ValueError):
                address = hops[-settings.PROXY_COUNT].strip()
                if parts := _WITH_PORT.fullmatch(address):
                    address = parts[1] or parts[2]
                request.META["REMOTE_ADDR"] = str(ip_address(address.partition("%")[0]))
        if "." in (address := request.META.get("REMOTE_ADDR", "")):  # As an IPv6 socket has it.
            request.META["REMOTE_ADDR"] = address.removeprefix("::ffff:")
        return get_response(request)

    return middleware
