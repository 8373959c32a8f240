"""Requests to the portal."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import IO, Any, TypeAlias
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from portal.client.errors import ClientError
from portal.manifests.canonical import Json
from portal.manifests.problems import Problem

Query: TypeAlias = dict[str, str | None]

_SHORT_SECONDS = 60
_LONG_SECONDS = 300
_RETRIES = 3  # Of a request that was turned away for coming too soon.
_PAGE_SIZE = 1000


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the token with it, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._token = token
        self._opener = build_opener(_NoRedirects)

    @classmethod
    def from_environment(cls) -> "Connection":
        url, token = (os.environ.get(name, "").strip() for name in ("PORTAL_URL", "PORTAL_TOKEN"))
        if not _is_address(url):
            message = "Set PORTAL_URL to the portal's address, such as https://portal.example.com."
            raise ClientError.saying("no-address", message)
        if not re.fullmatch(r"[!-~]+", token):
            message = "Set PORTAL_TOKEN to an API token, from the portal's page of tokens."
            raise ClientError.saying("no-token", message)
        return cls(url, token)

    def get(self, path: str, **query: str | None) -> Json:
        return self._request(path, query, None)

    def post(self, path: str, body: object, **query: str | None) -> Json:
        return self._request(path, query, json.dumps(body, separators=(",", ":")).encode())

    def rows(self, path: str, **query: str | None) -> Iterator[Json]:
        # By offset and not by `next`, which names the portal as it sees itself behind a proxy.
        offset = 0
        while True:
            page = self.get(path, **query, limit=str(_PAGE_SIZE), offset=str(offset))
            yield from page["results"]
            if not page["next"]:
                return
            offset += _PAGE_SIZE

    def download(self, path: str, sink: IO[bytes], **query: str | None) -> None:
        """Copy an answer of any size to a file."""
        with self._opened(path, query, None, _LONG_SECONDS) as response:
            while chunk := self._next_chunk(response):
                sink.write(chunk)

    def _request(self, path: str, query: Query, body: bytes | None) -> Json:
        seconds = _LONG_SECONDS if body else _SHORT_SECONDS
        with self._opened(path, query, body, seconds) as response, self._reaching():
            answer = _json_object(response.read())
        if not answer:
            raise self._stranger(200)
        return answer

    def _opened(self, path: str, query: Query, body: bytes | None, seconds: int) -> HTTPResponse:
        given = urlencode({k: v for k, v in query.items() if v}, errors="replace")
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "secret-portal",
        }
        request = Request(f"{self.url}/api/v1/{path}?{given}", body, headers)  # noqa: S310
        retries = _RETRIES
        while True:
            with self._reaching():
                try:
                    response: HTTPResponse = self._opener.open(request, timeout=seconds)
                    return response
                except HTTPError as error:
                    refusal, pause = self._refusal(error), error.headers.get("Retry-After", "")
            if refusal.status != 429 or not pause.isdecimal() or not retries:
                raise refusal
            retries -= 1
            time.sleep(min(int(pause), _SHORT_SECONDS))

    def _next_chunk(self, response: HTTPResponse) -> bytes:
        with self._reaching():
            return response.read(1 << 16)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            reason = error.reason if isinstance(error, URLError) else error
            message = f"The portal at {self.url} cannot be reached: {reason}. Check PORTAL_URL."
            raise ClientError.saying("unreachable", message) from None

    def _refusal(self, error: HTTPError) -> ClientError:
        with error:
            answer = _json_object(error.read())
        if 300 <= error.code < 400:
            place = ascii(error.headers.get("Location", "").partition("?")[0][:200])
            message = f"{self.url} redirects to {place}, and the token is not sent on."
            return ClientError.saying("redirected", f"{message} Correct PORTAL_URL.", error.code)
        try:
            problems = [
                Problem(e["document"], e["field"], e["code"], e["message"])
                for e in answer["errors"]
            ]
        except (KeyError, TypeError):
            problems = []
        if not problems:
            return self._stranger(error.code)
        if error.code == 401:
            message = "The portal refused PORTAL_TOKEN: it is unknown, expired or revoked."
            return ClientError.saying("unauthenticated", message, 401)
        return ClientError(problems, error.code)

    def _stranger(self, status: int) -> ClientError:
        message = f"{self.url} answered {status}, but not as the portal's API does."
        advice = "It may be restarting." if status >= 500 else "Check PORTAL_URL."
        return ClientError.saying("not-the-portal", f"{message} {advice}", status)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and bool(re.fullmatch(r"https?://[-\w.~:/%\[\]]+", url, re.ASCII))


def _json_object(content: bytes) -> Json:
    try:
        answer = json.loads(content)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
