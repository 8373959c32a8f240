"""Small JSON servers on loopback."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
from ibm_secrets_manager_sdk import secrets_manager_v2 as models


@contextmanager
def serving(answer, tls=None):
    """`answer` takes the path, parameters and headers. It returns a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, sent = (
                urlsplit(self.path),
                self.rfile.read(int(self.headers["Content-Length"] or 0)),
            )
            parameters = dict(parse_qsl(url.query) + parse_qsl(sent.decode()))
            status, body, *headers = answer(url.path, parameters, self.headers)
            content = json.dumps(body).encode()
            self.send_response(status)
            for header in (("Content-Type", "application/json"), *headers):
                self.send_header(*header)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Ibm:
    """IAM's token route and the v2 API, as a service ID with the role Reader sees them."""

    api_key = "the-api-key"

    def __init__(self):
        self.groups, self.secrets, self.versions, self.paths = {}, {}, {}, []
        self.fails_from = None  # An offset.
        now = int(time.time())
        self._token = jwt.encode({"iat": now, "exp": now + 3600}, "k" * 32)

    def add(self, key, **more):
        group, secret_type, name = key.split("/")
        group_id = group if group == "default" else self.groups.setdefault(group, str(uuid.uuid4()))
        secret_id, made = str(uuid.uuid4()), "2025-01-01T00:00:00Z"
        self.secrets[secret_id] = {
            **{"id": secret_id, "name": name, "crn": f"crn:v1:{secret_id}", "state": 1},
            **{"secret_group_id": group_id, "secret_type": secret_type, "versions_total": 1},
            **{"created_by": "someone", "created_at": made, "updated_at": made, **more},
        }
        self.versions[secret_id] = []
        self.rotate(secret_id, made)
        return secret_id

    def rotate(self, secret_id, made="2025-06-01T00:00:00Z"):
        for older, alias in zip(self.versions[secret_id][::-1], ("previous", None), strict=False):
            older["alias"] = alias
        secret = self.secrets[secret_id]
        version = {name: secret[name] for name in ("secret_type", "secret_group_id", "created_by")}
        version |= {"id": str(uuid.uuid4()), "secret_id": secret_id, "payload_available": True}
        self.versions[secret_id].append(version | {"created_at": made, "alias": "current"})

    def __call__(self, path, parameters, headers):
        self.paths.append(path)
        if path == "/identity/token":
            if parameters["apikey"] != self.api_key:
                return 400, {"errorMessage": f"The key {parameters['apikey']} was not found."}
            return 200, {"access_token": self._token, "token_type": "Bearer", "expires_in": 3600}
        if headers["Authorization"] != f"Bearer {self._token}":
            return 401, {}
        match path.removeprefix("/api/v2/").split("/"):
            case ["secret_groups"]:
                groups = [{"id": id_, "name": name} for name, id_ in self.groups.items()]
                return 200, {"secret_groups": groups, "total_count": len(groups)}
            case ["secrets"]:
                return self._page(int(parameters.get("offset", 0)), int(parameters["limit"]))
            case ["secrets", secret_id, _] if secret_id not in self.secrets:
                return 404, {}
            case ["secrets", secret_id, "metadata"]:
                return 200, self.secrets[secret_id]
            case ["secrets", secret_id, "versions"]:
                versions = self.versions[secret_id]
                return 200, {"versions": versions, "total_count": len(versions)}
        return 403, {}

    def _page(self, offset, limit):
        if self.fails_from is not None and offset >= self.fails_from:
            return 403, {"errors": [{"message": "words of the service"}]}
        link = f"/api/v2/secrets?limit={limit}"
        page = {"total_count": len(self.secrets), "limit": limit, "offset": offset}
        page |= {"first": {"href": link}, "last": {"href": link}, "secrets": []}
        if offset + limit < len(self.secrets):
            page["next"] = {"href": f"{link}&offset={offset + limit}"}
        models.SecretMetadataPaginatedCollection.from_dict(
            page
        )  # Refuses a page that lacks a part.
        return 200, page | {"secrets": list(self.secrets.values())[offset : offset + limit]}
