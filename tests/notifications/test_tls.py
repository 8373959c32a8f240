"""Mail and webhooks over TLS, to servers whose certificate is from a private authority."""

import socket
import ssl
from contextlib import ExitStack
from socketserver import BaseRequestHandler

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from portal.notifications import outbox
from portal.processes import free_port
from syncapp.sandbox.certificates import new_serving_certificate
from tests.notifications.support import Mailbox, Receiver, add_channel, serving, work
from tests.notifications.test_mail import read_settings

LOGIN = "portal%40example.com:p%2F+w@"


@pytest.fixture
def portal(empty_portal):
    return empty_portal


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context. The workers trust its authority in the way that the manual gives."""
    certificate, context = new_serving_certificate("tls"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "pair.pem").write_text(certificate.certificate_pem + certificate.key_pem)
    (tmp_path / "ca.pem").write_text(certificate.ca_pem)
    context.load_cert_chain(tmp_path / "pair.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


def result_of_a_test(portal, channel):
    message = outbox.send_test(portal.actor("admin"), channel.id)
    work()
    message.refresh_from_db()
    return message.attempts[-1]["result"], message.state


@pytest.fixture
def smtp():
    """Starts a mail server that knows one log-in, and returns it."""

    def start(password="p/+w", **options):
        def check(server, session, envelope, mechanism, login):
            handler.logins.append(login)
            is_right = tuple(login) == (b"portal@example.com", password.encode())
            return AuthResult(success=is_right, handled=False)

        handler = Mailbox()
        handler.logins = []
        options |= {"authenticator": check, "ready_timeout": 60}
        server = Controller(handler, hostname="127.0.0.1", port=free_port(), **options)
        server.start()
        servers.callback(server.stop)
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture
def starttls(smtp, tls):
    def start(**options):
        return smtp(tls_context=tls, require_starttls=True, auth_required=True, **options)

    return start


@pytest.fixture
def mail_through(portal, settings, monkeypatch):
    def send(url, timeout=20):
        for name, value in read_settings(monkeypatch, url).items():
            if name.startswith(("EMAIL_", "DEFAULT_FROM")):
                setattr(settings, name, value)
        settings.EMAIL_TIMEOUT = timeout
        return result_of_a_test(portal, add_channel(portal, "team@example.com", kind="email")[0])

    return send


@pytest.mark.parametrize("without", ["LOGIN", "PLAIN"])
def test_mail_goes_out_after_starttls_and_a_log_in(starttls, mail_through, without):
    server = starttls(auth_exclude_mechanism=[without])
    assert mail_through(f"smtp+tls://{LOGIN}127.0.0.1:{server.port}") == ("sent", "sent")
    assert server.handler.take()["team"]["Subject"] == "[Secret Portal] This is a test"


def test_mail_goes_out_over_implicit_tls(smtp, tls, mail_through):
    server = smtp(ssl_context=tls, auth_require_tls=False)
    assert mail_through(f"smtp+ssl://{LOGIN}127.0.0.1:{server.port}") == ("sent", "sent")
    assert len(server.handler.logins) == 1


@pytest.mark.parametrize(
    ("typed", "result"), [("gr%C3%BC%C3%9Fe", "sent"), ("%C3%BC", "sign-in-refused")]
)
def test_a_password_need_not_be_ascii(starttls, mail_through, typed, result):
    server = starttls(password="grüße")
    url = f"smtp+tls://portal%40example.com:{typed}@127.0.0.1:{server.port}"
    assert mail_through(url)[0] == result


def test_no_password_goes_to_a_server_that_is_not_trusted(starttls, mail_through, monkeypatch):
    server = starttls()
    monkeypatch.delenv("SSL_CERT_FILE")
    assert mail_through(f"smtp+tls://{LOGIN}127.0.0.1:{server.port}")[0] == "certificate-untrusted"
    assert server.handler.logins == []


@pytest.mark.parametrize(
    ("start", "result"),
    [
        ("smtp+tls://portal%40example.com:wrong@", "sign-in-refused"),
        ("smtp+tls://", "mail-needs-more"),
        ("smtp://", "mail-needs-more"),
        (f"smtp://{LOGIN}", "mail-needs-more"),
        (f"smtp+ssl://{LOGIN}", "tls-failed"),
    ],
)
def test_a_url_that_does_not_fit_the_server_is_named(starttls, mail_through, start, result):
    assert mail_through(f"{start}127.0.0.1:{starttls().port}") == (result, "pending")


def test_a_server_with_no_known_way_to_log_in_is_named(starttls, mail_through):
    server = starttls(auth_exclude_mechanism=["LOGIN", "PLAIN"])
    assert mail_through(f"smtp+tls://{LOGIN}127.0.0.1:{server.port}")[0] == "mail-unsupported"


def test_a_log_in_that_is_asked_for_late_is_not_blamed_on_the_recipient(smtp, mail_through):
    server = smtp()
    server.handler.refusals = {"team@example.com": "530 Authentication required"}
    assert mail_through(f"smtp://127.0.0.1:{server.port}") == ("mail-needs-more", "pending")


def test_a_server_that_never_greets_is_a_timeout(mail_through):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"smtp+tls://127.0.0.1:{silent.getsockname()[1]}"
        assert mail_through(url, timeout=0.2)[0] == "timeout"


def test_a_signed_webhook_arrives_over_https(portal, receiver, tls):
    secure = Receiver()
    secure.socket = tls.wrap_socket(secure.socket, server_side=True)
    channel, key = add_channel(portal, f"https://127.0.0.1:{secure.server_port}/in?a=b")
    with serving(secure):
        assert result_of_a_test(portal, channel) == ("sent", "sent")
    [request] = secure.requests
    assert request.path == "/in?a=b"
    assert Webhook(key).verify(request.body, request.headers)["type"] == "channel.test"


class _PlainAnswer(BaseRequestHandler):
    def handle(self):
        self.request.recv(65536)
        self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def test_https_to_a_plain_port_is_named(portal, receiver):
    receiver.RequestHandlerClass = _PlainAnswer
    channel, _ = add_channel(portal, receiver.url.replace("http", "https"))
    assert result_of_a_test(portal, channel) == ("tls-failed", "pending")
