"""Hands one message to the mail server."""

import base64
import smtplib
import ssl
from contextlib import suppress
from email.utils import parseaddr
from typing import cast

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from portal.notifications.destinations import checked_address
from portal.notifications.models import Message
from portal.notifications.recipients import can_mail
from portal.notifications.results import Result
from portal.refusals import Malformed
from syncapp.notifications import formats

_AUTHENTICATED, _PERMANENT, _TLS_OR_LOGIN_REQUIRED = 235, 500, 530


def send(message: Message) -> Result:
    if not can_mail():
        return Result("no-mail-server")
    try:
        mail = _compose(message)
    except Malformed:
        return Result("no-recipient")
    server = EmailBackend(username="", password="")
    try:
        server.open()
        if settings.EMAIL_HOST_USER and settings.EMAIL_HOST_PASSWORD:
            connection = cast(smtplib.SMTP, server.connection)
            _log_in(connection, settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD)
        server.send_messages([mail])
    except OSError as error:
        return _result_of(error)
    finally:
        # A mail that was accepted stays sent, however the server says goodbye.
        with suppress(OSError):
            server.close()
    return Result("sent")


def _log_in(connection: smtplib.SMTP, user: str, password: str) -> None:
    connection.ehlo_or_helo_if_needed()
    if connection.has_extn("starttls") and not connection.has_extn("auth"):
        raise smtplib.SMTPResponseException(_TLS_OR_LOGIN_REQUIRED, "No log-in before STARTTLS")
    if (user + password).isascii() or not connection.has_extn("auth"):
        connection.login(user, password)
        return
    # smtplib encodes only ASCII, although PLAIN is defined for UTF-8 (RFC 4616).
    credentials = base64.b64encode(f"\0{user}\0{password}".encode()).decode()
    status, text = connection.docmd("AUTH", f"PLAIN {credentials}")
    if status != _AUTHENTICATED:
        raise smtplib.SMTPAuthenticationError(status, text)


def _compose(message: Message) -> EmailMessage:
    address = message.channel.destination if message.channel else ""
    if message.user and message.user.is_active:
        address = message.user.email
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    return EmailMessage(
        formats.mail_subject(message),
        formats.mail_body(message),
        to=[checked_address(address)],
        headers={"Message-ID": f"<{message.id}@{domain}>", "Auto-Submitted": "auto-generated"},
    )


def _result_of(error: OSError) -> Result:
    match error:
        case smtplib.SMTPRecipientsRefused():
            [(status, _)] = error.recipients.values()
            return _refusal(status, "recipient-refused" if status >= _PERMANENT else "refused")
        case smtplib.SMTPAuthenticationError():
            return _refusal(error.smtp_code, "sign-in-refused")
        case smtplib.SMTPResponseException():
            return _refusal(error.smtp_code, "refused")
        case smtplib.SMTPServerDisconnected():
            # smtplib reports silence as a dropped connection.
            is_silent = isinstance(error.__context__, TimeoutError)
            return Result("timeout" if is_silent else "connection-failed")
        case smtplib.SMTPException():  # No STARTTLS, or no way to log in that smtplib knows.
            return Result("mail-unsupported")
        case ssl.SSLCertVerificationError():
            return Result("certificate-untrusted")
        case ssl.SSLError():
            return Result("tls-failed")
        case TimeoutError():
            return Result("timeout")
    return Result("connection-failed")


def _refusal(status: int, code: str) -> Result:
    """A server may say at any command that it wants TLS or a log-in first."""
    return Result("mail-needs-more" if status == _TLS_OR_LOGIN_REQUIRED else code, status)
