"""Makes one request as one caller, notes what it did, and undoes it."""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urlsplit

from django.conf import settings
from django.db import connection, transaction
from django.shortcuts import resolve_url
from django.test import Client

from portal.accounts.tokens import authenticate_token, create_token
from portal.audit.models import AuditEvent, ChainHead, FailureCount, RefusalCount
from tests.routes.table import SIGNED_IN
from tests.support.fixtures_portal import SYSTEM

_EVENTS = AuditEvent._meta.db_table
_BOOKKEEPING = {
    _EVENTS,
    ChainHead._meta.db_table,
    FailureCount._meta.db_table,
    RefusalCount._meta.db_table,
    "django_session",
    "accounts_counter",
}
_CSRF_TOKEN = re.compile(r"\b[A-Za-z0-9]{64}\b")


@dataclass(frozen=True)
class Visit:
    status: int
    # The headers and the body, less the path and what differs from one request to the next.
    answer: str
    is_sent_to_sign_in: bool
    recorded_a_refusal: bool
    recorded_a_success: bool
    changed_tables: list[str]


class Visitor:
    def __init__(self, portal):
        self._client = Client(raise_request_exception=False)
        self._sign_in = resolve_url(settings.LOGIN_URL)
        self._tokens, self._sessions = {}, {}
        for name in SIGNED_IN:
            self._tokens[name] = create_token(SYSTEM, name)[1]
            authenticate_token(SYSTEM, self._tokens[name])  # Only the first use is a write.
            self._client.cookies.clear()
            self._client.force_login(portal.user(name))
            self._sessions[name] = self._client.cookies[settings.SESSION_COOKIE_NAME].value
        self._tables = set(connection.introspection.table_names()) - _BOOKKEEPING
        self._rows = {table: _rows_of(table) for table in self._tables}
        self._last_event = ChainHead.objects.get().sequence

    def visit(self, caller, method, path, query, body):
        written = set()

        def note_writes(execute, sql, *arguments):
            if not sql.lstrip().startswith("SELECT"):
                written.update(re.findall(r"\w+", sql))
            return execute(sql, *arguments)

        with transaction.atomic():
            with connection.execute_wrapper(note_writes):
                response = self._send(caller, method, path, query, body)
                answer = _comparable(response, path)  # A streamed one does its work only now.
            compared = sorted(written & self._tables)
            visit = Visit(
                status=response.status_code,
                answer=answer,
                is_sent_to_sign_in=urlsplit(response.get("Location", "")).path == self._sign_in,
                recorded_a_refusal=_EVENTS in written
                and self._has_new("refused", actor_name=caller),
                recorded_a_success=_EVENTS in written and self._has_new("success"),
                changed_tables=[t for t in compared if _rows_of(t) != self._rows[t]],
            )
            transaction.set_rollback(True)
        return visit

    def _has_new(self, outcome, **columns):
        events = AuditEvent.objects.filter(sequence__gt=self._last_event)
        return events.filter(outcome=outcome, **columns).exists()

    def _send(self, caller, method, path, query, body):
        self._client.cookies.clear()
        url, headers = f"{path}?{urlencode(query)}" if query else path, {}
        if is_api(path):
            payload, content_type = json.dumps(body), "application/json"
            if caller in SIGNED_IN:
                headers["Authorization"] = f"Bearer {self._tokens[caller]}"
        else:
            payload, content_type = urlencode(body, doseq=True), "application/x-www-form-urlencoded"
            if caller in SIGNED_IN:
                self._client.cookies[settings.SESSION_COOKIE_NAME] = self._sessions[caller]
        return self._client.generic(method, url, payload, content_type, headers=headers)


def is_api(path):
    return path.startswith("/api/")


def _rows_of(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
        return sorted(map(repr, cursor.fetchall()))


def _text_of(content):
    if content.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"\n".join(name.encode() + archive.read(name) for name in archive.namelist())
    return content.decode(errors="replace")


def _comparable(response, path):
    headers = [pair for pair in response.items() if pair[0] != "Content-Length"]
    text = f"{sorted(headers)}\n{_text_of(response.getvalue())}"
    for varying in (
        response["X-Request-ID"],
        *([path, quote(path, safe="")] if path != "/" else []),
    ):
        text = text.replace(varying, "")
    return _CSRF_TOKEN.sub("", text)
