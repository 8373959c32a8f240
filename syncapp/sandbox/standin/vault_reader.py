"""Reads Vault as ESO's provider does, with its handling of paths and its error texts."""

import posixpath
from urllib.parse import quote, urlencode, urlsplit

import urllib3

from portal.documents.canonical import Json
from syncapp.sandbox.standin.errors import KeyMissing, SyncError, Unsupported

_pool = urllib3.PoolManager(maxsize=2, retries=False, timeout=10)


def resolve_path(key: str, mount: str | None, kv_version: str) -> str:
    """The path under `/v1/` that a remote key reads. As with ESO, `..` can leave the mount."""
    is_v2 = kv_version == "v2"
    if mount:
        if key.startswith(f"{mount}/"):
            key = key.removeprefix(f"{mount}/")
            key = key.removeprefix("data/") if is_v2 else key
        path = f"{mount}/data/{key}" if is_v2 else f"{mount}/{key}"
    elif is_v2 and "/data/" not in key:
        first, _, rest = key.partition("/")
        path = f"{first}/data/{rest}"
    else:
        path = key
    return posixpath.normpath(f"/{path}").lstrip("/")


class VaultReader:
    def __init__(self, provider: Json, token: str = "") -> None:
        if urlsplit(provider["server"]).hostname not in ("127.0.0.1", "localhost"):
            raise Unsupported("only a Vault on loopback can be read")
        self._server = provider["server"].rstrip("/")
        self._mount = provider.get("path")
        self._kv_version = provider.get("version", "v2")
        self._token = token

    def log_in(self, mount: str, role: str, jwt: str) -> None:
        """Exchange a service account's token for one of Vault's."""
        failure = "unable to log in with Kubernetes auth"
        answer = self._call(
            "PUT", f"auth/{quote(mount)}/login", failure, {"role": role, "jwt": jwt}
        )
        if "auth" not in answer:
            raise SyncError(f"{failure}: no token in the answer")
        self._token = answer["auth"]["client_token"]

    def check_token(self) -> None:
        self._call("GET", "auth/token/lookup-self", "invalid vault credentials")

    def read(self, key: str, version: str | None) -> Json:
        """The fields of one secret."""
        path = quote(resolve_path(key, self._mount, self._kv_version))
        query = f"?{urlencode({'version': version})}" if version else ""
        fields = self._call("GET", path + query, "cannot read secret data from Vault").get("data")
        if fields is not None and self._kv_version == "v2":
            fields = fields.get("data")
        if fields is None:
            raise KeyMissing
        return dict(fields)

    def _call(self, method: str, path: str, failure: str, body: Json | None = None) -> Json:
        url = f"{self._server}/v1/{path}"
        try:
            response = _pool.request(method, url, json=body, headers={"X-Vault-Token": self._token})
        except urllib3.exceptions.HTTPError:
            address = urlsplit(url).netloc
            raise SyncError(
                f'{failure}: {method.title()} "{url}": dial tcp {address}: '
                "connect: connection refused"
            ) from None
        if response.status == 404:
            return {}
        try:
            answer = dict(response.json())
        except ValueError:
            raise SyncError(f"{failure}: the answer from {url} is not JSON") from None
        if response.status != 200:
            errors = "".join(f"* {error}" for error in answer.get("errors", []))
            raise SyncError(
                f"{failure}: Error making API request.\n\n"
                f"URL: {method} {url}\nCode: {response.status}. Errors:\n\n{errors}"
            )
        return answer
