"""GCP Secret Manager."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import google.auth
import requests
from google.api_core import exceptions, retry
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.cloud.secretmanager_v1 import SecretManagerServiceClient, SecretVersion

from portal.documents.platform import Route
from portal.documents.platform.catalogue import Login
from portal.providers.gcp.connection import GcpConnection
from syncapp.backends import http
from syncapp.backends.provider import TIMEOUT_SECONDS, BackendError, Details, Listed, Session

ENDPOINT = "https://secretmanager.googleapis.com"
PAGE_SIZE = 1000
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_BUSY = retry.if_exception_type(exceptions.TooManyRequests, exceptions.ServerError)
_CALL: dict[str, Any] = {
    "timeout": TIMEOUT_SECONDS,
    "retry": retry.Retry(_BUSY, initial=0.5, timeout=5),
}


@contextmanager
def _reduced_errors() -> Iterator[None]:
    try:
        yield
    except (exceptions.GoogleAPICallError, exceptions.RetryError) as error:
        last = error.cause if isinstance(error, exceptions.RetryError) else error
        raise BackendError(http.cause_of_status(last.code or 500)) from None
    except DefaultCredentialsError:
        raise BackendError("credential-missing") from None
    except TransportError:
        raise BackendError("connection-failed") from None
    except GoogleAuthError:
        raise BackendError("credential-refused") from None
    except requests.RequestException as error:
        raise BackendError(http.cause_of_failure(error)) from None


@contextmanager
def connect(route: Route, login: Login, credential: str) -> Iterator[Session]:
    assert route.gcp is not None  # noqa: S101
    with _reduced_errors():
        credentials, _ = google.auth.default(_SCOPES)
        options = {"api_endpoint": ENDPOINT}
        with SecretManagerServiceClient(
            credentials=credentials, transport="rest", client_options=options
        ) as client:
            yield Session(partial(_keys, client, route.gcp), partial(_describe, client, route.gcp))


def _keys(client: SecretManagerServiceClient, gcp: GcpConnection) -> Iterator[Listed]:
    request = {"parent": f"projects/{gcp.project}", "page_size": PAGE_SIZE}
    for secret in client.list_secrets(request, **_CALL):
        _, number, _, name = secret.name.split("/")
        if number != gcp.project_number:  # Generated conditions would match none of these.
            raise BackendError("wrong-account")
        yield Listed(name)


@_reduced_errors()
def _describe(
    client: SecretManagerServiceClient, gcp: GcpConnection, known: Listed
) -> Details | None:
    """ESO's `latest` is the newest version, also when that is disabled."""
    request = {"parent": f"projects/{gcp.project}/secrets/{known.key}", "page_size": 1}
    try:
        newest = next(iter(client.list_secret_versions(request, **_CALL)), None)
    except exceptions.NotFound:
        return None
    if newest is None:
        return Details(deleted=True)  # It never had a value.
    version, made = newest.name.rpartition("/")[2], newest.create_time
    deleted = newest.state != SecretVersion.State.ENABLED
    changed_at = datetime.fromtimestamp(made.timestamp(), UTC)
    return Details(version, f"{version} {made.timestamp()}", changed_at, deleted)
