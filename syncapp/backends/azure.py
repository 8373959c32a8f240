"""Azure Key Vault."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import requests
from azure.core import exceptions
from azure.identity import (
    ClientSecretCredential,
    CredentialUnavailableError,
    WorkloadIdentityCredential,
)
from azure.keyvault.secrets import SecretClient

from portal.documents.platform import Route
from portal.documents.platform.catalogue import Login
from portal.providers.azure.connection import AzureConnection
from syncapp.backends import http
from syncapp.backends.provider import (
    RETRIES,
    TIMEOUT_SECONDS,
    BackendError,
    Details,
    Listed,
    Session,
)

_HTTP: dict[str, Any] = {
    "connection_timeout": TIMEOUT_SECONDS,
    "read_timeout": TIMEOUT_SECONDS,
    "retry_total": RETRIES,
    "retry_backoff_factor": 0.5,
    "permit_redirects": False,
}

# Its warnings quote Entra's answers.
logging.getLogger("azure").setLevel(logging.CRITICAL)


@contextmanager
def _reduced_errors() -> Iterator[None]:
    try:
        yield
    except CredentialUnavailableError:
        raise BackendError("credential-missing") from None
    except exceptions.ClientAuthenticationError:
        raise BackendError("credential-refused") from None
    except exceptions.HttpResponseError as error:
        raise BackendError(http.cause_of_status(error.status_code or 500)) from None
    except exceptions.AzureError as error:
        if isinstance(error.inner_exception, requests.RequestException):
            raise BackendError(http.cause_of_failure(error.inner_exception)) from None
        raise BackendError("connection-failed") from None


@contextmanager
def connect(route: Route, login: Login, credential: str) -> Iterator[Session]:
    assert route.azure is not None  # noqa: S101
    with (
        _reduced_errors(),
        _identity(route.azure, login, credential) as identity,
        SecretClient(route.azure.vault_url, identity, **_HTTP) as client,
    ):
        yield Session(partial(_keys, client), partial(_describe, client))


def _identity(azure: AzureConnection, login: Login, secret: str) -> Any:
    """The authority is the library's default, or the workers' own AZURE_AUTHORITY_HOST."""
    options: dict[str, Any] = _HTTP | {"disable_instance_discovery": True}
    if login.method == "client-secret":
        return ClientSecretCredential(azure.tenant_id, login.role or "", secret, **options)
    try:
        return WorkloadIdentityCredential(tenant_id=azure.tenant_id, **options)
    except ValueError:  # The pod has no workload identity.
        raise BackendError("credential-missing") from None


def _keys(client: SecretClient) -> Iterator[Listed]:
    # Names compare in any letter case, and grants and look-ups in the lower one.
    return (Listed(str(secret.name).lower()) for secret in client.list_properties_of_secrets())


@_reduced_errors()
def _describe(client: SecretClient, known: Listed) -> Details | None:
    """A listing has no version, and versions come in no order, with times in whole seconds."""
    try:
        versions = list(client.list_properties_of_secret_versions(known.key))
    except exceptions.ResourceNotFoundError:
        return None
    if not versions:
        return None
    newest = max(versions, key=lambda version: (version.created_on, version.version))
    edition = f"{newest.version} {len(versions)}"
    return Details(str(newest.version), edition, newest.created_on, not newest.enabled)
