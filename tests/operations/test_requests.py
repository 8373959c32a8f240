import logging
from io import StringIO

import pytest
from django.test import Client, RequestFactory

from portal.proxies import forwarded_address_middleware


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ("192.0.2.1, 198.51.100.7, 192.0.2.9", "198.51.100.7"),
        ("198.51.100.7:4711, 192.0.2.9", "198.51.100.7"),
        ("[2001:db8::7]:4711, 192.0.2.9", "2001:db8::7"),
        ("2001:db8::7, 192.0.2.9", "2001:db8::7"),
        ("unknown, 192.0.2.9", "127.0.0.1"),
        ("192.0.2.9", "127.0.0.1"),
    ],
)
def test_the_sender_is_whom_the_outer_proxy_heard_from(settings, header, address):
    settings.PROXY_COUNT = 2
    middleware = forwarded_address_middleware(lambda request: request.META["REMOTE_ADDR"])
    assert middleware(RequestFactory().get("/", headers={"X-Forwarded-For": header})) == address


def test_a_password_link_stays_out_of_the_log(db, monkeypatch):
    [console] = (handler for handler in logging.root.handlers if handler.name == "console")
    monkeypatch.setattr(console, "stream", StringIO())
    assert Client(enforce_csrf_checks=True).post("/set-password/MQ/hush/").status_code == 403
    assert "/set-password/<uidb64>/<token>/" in console.stream.getvalue()
    assert "hush" not in console.stream.getvalue()
