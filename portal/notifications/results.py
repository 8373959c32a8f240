"""How an attempt to send can end, in the portal's own words and never the receiver's."""

from dataclasses import dataclass

EXPLANATIONS = {
    "sent": "The receiver accepted it.",
    "refused": "The receiver answered with an error.",
    "redirected": "The receiver answered with a redirect, which is not followed.",
    "gone": "The receiver says that the endpoint is gone, so the channel is disabled.",
    "timeout": "The receiver did not answer in time.",
    "connection-failed": "The name did not resolve, or the connection was refused or dropped.",
    "certificate-untrusted": "The receiver's certificate does not verify.",
    "tls-failed": "The TLS handshake failed. Check that the URL's scheme fits its port.",
    "mail-needs-more": (
        "The mail server wants smtp+tls, or a user and password, in PORTAL_SMTP_URL."
    ),
    "address-private": "The address is private. A platform admin can allow its range.",
    "address-reserved": "The address is link-local, multicast or otherwise reserved.",
    "plain-http": "A public address needs https.",
    "credential-unreadable": "The URL or key was encrypted with another key. Set both again.",
    "channel-disabled": "The channel was disabled before this was sent.",
    "no-mail-server": "The workers have no mail server. Set PORTAL_SMTP_URL for them.",
    "sign-in-refused": "The mail server refused the user or password in PORTAL_SMTP_URL.",
    "mail-unsupported": "The mail server lacks the TLS or sign-in that PORTAL_SMTP_URL asks for.",
    "recipient-refused": "The mail server will not take mail for this address.",
    "no-recipient": "The user is deactivated, or has no usable e-mail address.",
    "outdated": "It was no longer true by the time it could be sent.",
    "internal-error": "The worker failed while sending. Its log has the place.",
}
_FINAL = ("gone", "channel-disabled", "recipient-refused", "no-recipient")
_SILENT = ("timeout", "connection-failed")


@dataclass(frozen=True, slots=True)
class Result:
    code: str
    status: int | None = None  # Of HTTP or SMTP.

    @property
    def is_final(self) -> bool:
        return self.code in _FINAL

    @property
    def receiver_is_down(self) -> bool:
        return self.code in _SILENT
