"""A Vault development server, which keeps everything in memory."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3

from portal.documents.canonical import Json
from portal.processes import Children, free_port, wait_until
from syncapp.sandbox.api import TIMEOUT_SECONDS
from syncapp.sandbox.certificates import new_serving_certificate
from syncapp.sandbox.errors import SandboxError
from syncapp.sandbox.host import server_environment, write_private


class Vault:
    """A running Vault with a KV version 2 engine at `mount`. `token` is its root token.

    It also answers at `tls_url`, with a certificate that `ca_pem` has signed.
    """

    mount = "secret"

    def __init__(self, program: Path, directory: Path, children: Children) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.token = secrets.token_hex(16)
        self._pool = urllib3.PoolManager(retries=False, timeout=TIMEOUT_SECONDS)
        # With clustering on, Vault also takes the next port, which may not be free.
        settings = f"disable_clustering = true\n{self._tls_listener(directory)}"
        config = write_private(directory / "vault.hcl", settings)
        flags = ["-dev", "-dev-no-store-token", f"-dev-listen-address={address}"]
        child = children.start(
            "vault",
            [program, "server", *flags, f"-config={config}"],
            env=server_environment(VAULT_DEV_ROOT_TOKEN_ID=self.token, HOME=str(directory)),
            log=directory / "vault.log",
            grace=0,
        )
        wait_until(self._is_ready, "Vault to be ready", child=child)

    def _tls_listener(self, directory: Path) -> str:
        address, serving = f"127.0.0.1:{free_port()}", new_serving_certificate("vault")
        self.tls_url, self.ca_pem = f"https://{address}", serving.ca_pem
        listener = {
            "address": address,
            "tls_cert_file": write_private(directory / "tls.crt", serving.certificate_pem),
            "tls_key_file": write_private(directory / "tls.key", serving.key_pem),
        }
        lines = (f"  {name} = {json.dumps(str(value))}\n" for name, value in listener.items())
        return f'listener "tcp" {{\n{"".join(lines)}}}\n'

    def close(self) -> None:
        self._pool.clear()

    def put(self, key: str, fields: Mapping[str, Any]) -> None:
        """Write a new version of a secret. `key` is the short form, such as `payments/dev/db`."""
        self.request("POST", f"{self.mount}/data/{quote(key)}", {"data": dict(fields)})

    def delete(self, key: str) -> None:
        """Remove a secret with all its versions."""
        self.request("DELETE", f"{self.mount}/metadata/{quote(key)}")

    def create_reader_token(self, keys: str = "*") -> str:
        """A token that may only read the keys that match a glob, such as `payments/*`."""
        return self.create_token(f'path "{self.mount}/data/{keys}" {{ capabilities = ["read"] }}')

    def create_token(self, rules: str) -> str:
        answer = self.request("POST", "auth/token/create", {"policies": [self.add_policy(rules)]})
        return str(answer["auth"]["client_token"])

    def add_policy(self, rules: str) -> str:
        """Return the name of a new policy."""
        name = f"policy-{secrets.token_hex(4)}"
        self.request("PUT", f"sys/policies/acl/{name}", {"policy": rules})
        return name

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """Any call under `/v1/`, as root."""
        response = self._pool.request(
            method, f"{self.url}/v1/{path}", json=body, headers={"X-Vault-Token": self.token}
        )
        if response.status >= 300:
            raise SandboxError(
                f"Vault answered {response.status} to {method} {path}: {response.data.decode()}"
            )
        return dict(response.json()) if response.data else {}

    def _is_ready(self) -> bool:
        # The engine is mounted, and then upgraded to version 2, after Vault reports health.
        try:
            self.request("GET", f"{self.mount}/config")
        except (SandboxError, urllib3.exceptions.HTTPError):
            return False
        return True
