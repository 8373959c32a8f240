"""A message as each kind of receiver gets it. What users typed stays one line of plain text."""

from html import escape

from portal.cli.serve import portal_address
from portal.documents.canonical import Json
from portal.notifications.models import Message

_LONGEST_VALUE = 500


def _link(message: Message) -> str:
    return portal_address() + message.path


def _one_line(text: str) -> str:
    """Line breaks could forge another fact, and direction marks could reorder this one."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= _LONGEST_VALUE else f"{line[:_LONGEST_VALUE]}…"


def _facts(message: Message) -> list[tuple[str, str]]:
    return [(label, line) for label, value in message.facts if (line := _one_line(value))]


def mail_subject(message: Message) -> str:
    return f"[Secret Portal] {_one_line(message.title)}"


def mail_body(message: Message) -> str:
    facts = "".join(f"{label}: {value}\n" for label, value in _facts(message))
    settings = f"{portal_address()}/notifications/"
    return f"{message.title}\n\n{facts}\n{_link(message)}\n\n-- \nChoose what is sent: {settings}\n"


def _code_span(line: str) -> str:
    """Mattermost ignores `mrkdwn: false`, so text is kept from being markup by making it code."""
    inert = escape(line, quote=False).replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}")
    return f"`{inert}`"


def slack_payload(message: Message) -> Json:
    facts = [f"{label}: {_code_span(value)}" for label, value in _facts(message)]
    lines = [f"<{_link(message)}|{escape(message.title, quote=False)}>", *facts]
    return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}


def webhook_payload(message: Message) -> Json:
    return {
        "type": message.type,
        "timestamp": message.created_at.isoformat(),
        "title": message.title,
        "url": _link(message),
        "data": message.data,
    }
