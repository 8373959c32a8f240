"""A real OpenID provider on loopback."""

import warnings
from contextlib import contextmanager

import flask
import requests


class Provider:
    def __init__(self, url):
        self.url = url
        # For each path, a function from the provider's JSON to the answer that is sent instead.
        self.edits = {}
        self._http = requests.Session()
        self._http.trust_env = False

    def set_user(self, subject, **claims):
        self._http.put(f"{self.url}/users/{subject}", json=claims, timeout=30).raise_for_status()

    def register_client(self, method):
        """Return the id and secret of a client that may authenticate in this way only."""
        client = {
            "redirect_uris": ["http://localhost/sign-on/callback/"],
            "token_endpoint_auth_method": method,
        }
        answer = self._http.post(f"{self.url}/oauth2/clients", json=client, timeout=30).json()
        return answer["client_id"], answer["client_secret"]

    def edit_answer(self, response):
        edit = self.edits.get(flask.request.path)
        return flask.make_response(edit(response.json)) if edit else response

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
        provider = Provider(f"http://127.0.0.1:{server.server_port}")
        server.app.after_request(provider.edit_answer)
        yield provider
