"""Retries and errors of the SDKs that are built on requests."""

import requests
from urllib3.exceptions import NewConnectionError, TimeoutError
from urllib3.util import Retry

from syncapp.backends.provider import RETRIES

# A Retry-After could hold a thread for hours. Beyond these few tries the whole job backs off.
RETRY = Retry(
    total=RETRIES,
    connect=1,
    read=1,
    other=0,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)


def cause_of_status(status: int) -> str:
    causes = {401: "credential-refused", 403: "access-denied", 429: "throttled"}
    return causes.get(status, "server-error")


def cause_of_failure(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "certificate-untrusted"
    reason = getattr(error.args[0], "reason", None) if error.args else None
    timed_out = isinstance(reason, TimeoutError) and not isinstance(reason, NewConnectionError)
    return "timeout" if timed_out or isinstance(error, requests.Timeout) else "connection-failed"
