"""A small Kubernetes client that deals in paths and plain dictionaries."""

import json
import ssl
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

import urllib3

from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json

FIELD_MANAGER = "sandbox-admin"
TIMEOUT_SECONDS = 30
WATCH_SECONDS = 300


class ApiError(RuntimeError):
    """The API server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class ApiUnreachable(ApiError):
    """The API server did not answer."""

    def __init__(self, message: str) -> None:
        super().__init__(0, message)


def resource_path(
    api_version: str, kind: str, namespace: str | None = None, name: str | None = None
) -> str:
    """The path of one object or, without a name, of its collection."""
    root = "apis" if "/" in api_version else "api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    plural = f"{kind[:-1]}ies" if kind.endswith("y") and not kind.endswith("ey") else f"{kind}s"
    return f"/{root}/{api_version}{scope}/{plural.lower()}" + (f"/{name}" if name else "")


def path_of(obj: Json) -> str:
    metadata = obj["metadata"]
    return resource_path(
        obj["apiVersion"], obj["kind"], metadata.get("namespace"), metadata["name"]
    )


def trusting(ca_pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca_pem)
    return context


class AdminApi:
    """Every call has a timeout, is tried once, and raises `ApiError` unless it says otherwise."""

    def __init__(
        self, server: str, tls: ssl.SSLContext, authorization: Callable[[], str | None]
    ) -> None:
        self._server = server.rstrip("/")
        self._authorization = authorization
        self._pool = urllib3.PoolManager(
            maxsize=16, ssl_context=tls, retries=False, timeout=TIMEOUT_SECONDS
        )

    @classmethod
    def with_token(cls, server: str, ca_pem: str, token: str) -> "AdminApi":
        return cls(server, trusting(ca_pem), lambda: f"Bearer {token}")

    def close(self) -> None:
        self._pool.clear()

    def answers(self, path: str) -> bool:
        """Whether a GET succeeds. Never raises."""
        try:
            self._send("GET", path)
        except ApiError:
            return False
        return True

    def get(self, path: str) -> Json | None:
        """The object or list, or None if there is none."""
        return self._unless_missing("GET", path)

    def items(self, path: str) -> list[Json]:
        return list(self.request("GET", path)["items"])

    def create(self, obj: Json, *, field_manager: str = FIELD_MANAGER) -> Json:
        collection = resource_path(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace"))
        return self.request("POST", _with_query(collection, fieldManager=field_manager), obj)

    def replace(self, obj: Json, *, field_manager: str = FIELD_MANAGER) -> Json:
        return self.request("PUT", _with_query(path_of(obj), fieldManager=field_manager), obj)

    def apply(self, obj: Json, *, field_manager: str = FIELD_MANAGER) -> Json:
        """A forced server-side apply."""
        path = _with_query(path_of(obj), fieldManager=field_manager, force="true")
        return self.request("PATCH", path, obj, "application/apply-patch+yaml")

    def patch(self, path: str, changes: Json, *, field_manager: str = FIELD_MANAGER) -> Json:
        """A JSON merge patch: None removes a field, and a list replaces the whole list."""
        path = _with_query(path, fieldManager=field_manager)
        return self.request("PATCH", path, changes, "application/merge-patch+json")

    def delete(self, path: str, *, propagation: str = "Background") -> Json | None:
        """The server's answer, or None if the object was already gone."""
        return self._unless_missing("DELETE", _with_query(path, propagationPolicy=propagation))

    def request(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        answer: Json = self._send(method, path, body, content_type).json()
        return answer

    def watch(self, path: str, resource_version: str) -> Iterator[Json]:
        """Watch events after `resource_version`, until the server ends the watch."""
        query = {"resourceVersion": resource_version, "timeoutSeconds": str(WATCH_SECONDS)}
        response = self._send(
            "GET",
            _with_query(path, watch="true", allowWatchBookmarks="true", **query),
            preload_content=False,
            timeout=urllib3.Timeout(connect=TIMEOUT_SECONDS, read=WATCH_SECONDS + TIMEOUT_SECONDS),
        )
        try:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event
        except urllib3.exceptions.HTTPError as error:
            raise ApiUnreachable(f"the watch on {path} broke: {error}") from error
        finally:
            response.close()

    def _unless_missing(self, method: str, path: str) -> Json | None:
        try:
            return self.request(method, path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        content_type: str = "application/json",
        **options: Any,
    ) -> urllib3.BaseHTTPResponse:
        headers = {"Accept": "application/json", "Content-Type": content_type}
        if authorization := self._authorization():
            headers["Authorization"] = authorization
        payload = None if body is None else json.dumps(body).encode()
        try:
            response = self._pool.request(
                method, self._server + path, body=payload, headers=headers, **options
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiUnreachable(f"{self._server} did not answer: {error}") from error
        if response.status >= 300:
            raise ApiError(response.status, _error_message(response.data))
        return response


def served_eso_version(api: AdminApi) -> str | None:
    """The cluster's preferred ESO apiVersion, such as `external-secrets.io/v1`."""
    group = api.get(f"/apis/{ESO_GROUP}")
    return str(group["preferredVersion"]["groupVersion"]) if group else None


def _with_query(path: str, **parameters: str) -> str:
    return path + ("&" if "?" in path else "?") + urlencode(parameters)


def _error_message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")
