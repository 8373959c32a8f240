"""IBM Cloud Secrets Manager."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import requests
from ibm_cloud_sdk_core import ApiException
from ibm_cloud_sdk_core.authenticators import IAMAuthenticator
from ibm_secrets_manager_sdk.secrets_manager_v2 import SecretsManagerV2, SecretsPager
from requests.adapters import HTTPAdapter

from portal.documents.canonical import Json
from portal.documents.platform import Route
from portal.documents.platform.catalogue import Login
from syncapp.backends import http
from syncapp.backends.provider import TIMEOUT_SECONDS, BackendError, Details, Listed, Session

PAGE_SIZE = 1000
_UNREADABLE_STATES = (3, 5)  # Deactivated and destroyed.
_END_ON_EXPIRY = ("arbitrary", "username_password")  # The others are renewed.


@contextmanager
def _reduced_errors() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        raise BackendError(http.cause_of_status(error.status_code)) from None
    except requests.RequestException as error:
        raise BackendError(http.cause_of_failure(error)) from None


@contextmanager
def connect(route: Route, login: Login, credential: str) -> Iterator[Session]:
    assert route.ibm is not None  # noqa: S101
    with _reduced_errors():
        service = SecretsManagerV2(_log_in(route.ibm.iam_endpoint, credential))
        service.set_service_url(route.ibm.service_url)
        service.set_http_config({"timeout": TIMEOUT_SECONDS, "allow_redirects": False})
        with service.get_http_client() as session:
            session.mount(route.ibm.service_url, HTTPAdapter(max_retries=http.RETRY))
            yield Session(partial(_keys, service), partial(_describe, service))


def _log_in(endpoint: str | None, api_key: str) -> Any:
    try:
        authenticator = IAMAuthenticator(api_key, url=endpoint)
    except ValueError:  # It was pasted with its quotes.
        raise BackendError("credential-refused") from None
    authenticator.token_manager.http_config = {"timeout": TIMEOUT_SECONDS, "allow_redirects": False}
    try:
        authenticator.token_manager.get_token()
    except ApiException as error:
        if error.status_code in (400, 403):
            raise BackendError("credential-refused") from None
        raise
    return authenticator


def _keys(service: Any) -> Iterator[Listed]:
    groups = service.list_secret_groups().get_result()["secret_groups"]
    names = {"default": "default"} | {group["id"]: group["name"] for group in groups}
    # Oldest first, so that a secret made meanwhile moves none to another page.
    pager = SecretsPager(client=service, limit=PAGE_SIZE, sort="created_at")
    while pager.has_next():
        for secret in pager.get_next():
            if group := names.get(secret["secret_group_id"]):
                key = f"{group}/{secret['secret_type']}/{secret['name']}"
                yield Listed(key, remote_id=secret["id"])


@_reduced_errors()
def _describe(service: Any, known: Listed) -> Details | None:
    """A listing has no version: its count stops growing, and its time moves with any edit."""
    if not known.remote_id:
        return None
    try:
        secret = service.get_secret_metadata(known.remote_id).get_result()
        details = _state(secret)
        # Each read of such a secret makes a version, so a refresh would cause the next.
        if secret["secret_type"] == "iam_credentials" and not secret.get("reuse_api_key"):
            return details
        versions = service.list_secret_versions(known.remote_id).get_result()["versions"]
    except ApiException as error:
        if error.status_code == 404:
            return None
        raise
    if current := next((v for v in versions if v.get("alias") == "current"), None):
        changed_at = datetime.fromisoformat(current["created_at"])
        return replace(details, version=current["id"], edition=current["id"], changed_at=changed_at)
    return details


def _state(secret: Json) -> Details:
    ends = secret["secret_type"] in _END_ON_EXPIRY and secret.get("expiration_date")
    return Details(
        deleted=secret.get("state") in _UNREADABLE_STATES,
        expires_at=datetime.fromisoformat(ends) if ends else None,
    )
