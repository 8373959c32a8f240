"""Requests to the portal."""

import json
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias
from urllib.parse import urlencode, urlsplit

import httpx

from portal.client.errors import ClientError
from portal.documents.canonical import Json
from portal.documents.problems import Problem

Query: TypeAlias = dict[str, str | None]

_SHORT_SECONDS = 60
_LONG_SECONDS = 300
_RETRIES = 3  # Of a request that was turned away for coming too soon.
_PAGE_SIZE = 1000


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/").removesuffix("/api/v1")
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": "secret-portal",
        }
        # It follows no redirect, which would take the token along, and trusts the system's CAs.
        self._http = httpx.Client(headers=headers, verify=ssl.create_default_context())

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
            sink.writelines(response.iter_bytes())

    def _request(self, path: str, query: Query, body: bytes | None) -> Json:
        seconds = _LONG_SECONDS if body else _SHORT_SECONDS
        with self._opened(path, query, body, seconds) as response:
            answer = _json_object(response.read())
        if not answer:
            raise self._stranger(200)
        return answer

    @contextmanager
    def _opened(
        self, path: str, query: Query, body: bytes | None, seconds: int
    ) -> Iterator[httpx.Response]:
        given = urlencode({k: v for k, v in query.items() if v}, errors="replace")
        request = ("POST" if body else "GET", f"{self.url}/api/v1/{path}?{given}")
        try:
            for retries in range(_RETRIES, -1, -1):
                with self._http.stream(*request, content=body, timeout=seconds) as response:
                    if response.is_success:
                        yield response
                        return
                    pause = response.headers.get("Retry-After", "")
                    if response.status_code != 429 or not pause.isdecimal() or not retries:
                        raise self._refusal(response)
                time.sleep(min(int(pause), _SHORT_SECONDS))
        except (httpx.RequestError, httpx.InvalidURL) as error:
            message = f"The portal at {self.url} cannot be reached: {error}. Check PORTAL_URL."
            raise ClientError.saying("unreachable", message) from None

    def _refusal(self, response: httpx.Response) -> ClientError:
        answer, status = _json_object(response.read()), response.status_code
        if response.is_redirect:
            place = ascii(response.headers.get("Location", "").partition("?")[0][:200])
            message = f"{self.url} redirects to {place}, and the token is not sent on."
            return ClientError.saying("redirected", f"{message} Correct PORTAL_URL.", status)
        try:
            problems = [
                Problem(e["document"], e["field"], e["code"], e["message"])
                for e in answer["errors"]
            ]
        except (KeyError, TypeError):
            problems = []
        if not problems:
            return self._stranger(status)
        if status == 401:
            message = "The portal refused PORTAL_TOKEN: it is unknown, expired or revoked."
            return ClientError.saying("unauthenticated", message, 401)
        return ClientError(problems, status)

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
