"""A real OpenID provider on loopback."""

import warnings
from contextlib import contextmanager

import requests


class Provider:
    def __init__(self, url):
        self.url = url
        self._http = requests.Session()
        self._http.trust_env = False

    def set_user(self, subject, **claims):
        self._http.put(f"{self.url}/users/{subject}", json=claims, timeout=30).raise_for_status()

    def authorize(self, url, **form):
        """Answer the provider's form, and return where it sends the browser."""
        assert url.startswith(self.url)
        return self._http.post(url, form, allow_redirects=False, timeout=30).headers["Location"]


@contextmanager
def oidc_provider():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from oidc_provider_mock import run_server_in_thread
    with run_server_in_thread(require_nonce=True) as server:
        yield Provider(f"http://127.0.0.1:{server.server_port}")
