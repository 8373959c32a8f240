"""Hands one message to the mail server."""

import smtplib
import ssl
from contextlib import suppress
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from portal.notifications.destinations import checked_address
from portal.notifications.models import Message
from portal.notifications.recipients import can_mail
from portal.notifications.results import Result
from portal.refusals import Malformed
from syncapp.notifications import formats

_PERMANENT = 500


def send(message: Message) -> Result:
    if not can_mail():
        return Result("no-mail-server")
    try:
        mail = _compose(message)
    except Malformed:
        return Result("no-recipient")
    server = EmailBackend()
    try:
        server.open()
        server.send_messages([mail])
    except OSError as error:
        return _result_of(error)
    finally:
        # A mail that was accepted stays sent, however the server says goodbye.
        with suppress(OSError):
            server.close()
    return Result("sent")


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
            return Result("recipient-refused" if status >= _PERMANENT else "refused", status)
        case smtplib.SMTPAuthenticationError():
            return Result("sign-in-refused", error.smtp_code)
        case smtplib.SMTPResponseException():
            return Result("refused", error.smtp_code)
        case smtplib.SMTPNotSupportedError():
            return Result("mail-unsupported")
        case ssl.SSLCertVerificationError():
            return Result("certificate-untrusted")
        case TimeoutError():
            return Result("timeout")
    return Result("connection-failed")
