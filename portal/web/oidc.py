"""The authorization code flow with the company's OpenID provider, on django-allauth's client.

Its own views and account flows are not routed: the portal's rules decide who a subject is.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import reverse
from jwt import PyJWTError

from portal.accounts.claims import Claims
from portal.accounts.id_tokens import verified_claims
from portal.documents.canonical import Json
from portal.refusals import Forbidden, Refusal
from portal.web.requests import public_url

logger = logging.getLogger(__name__)

# RFC 6749 (2.3.1) has Basic credentials form-encoded, which allauth leaves out. Not every provider
# decodes them, so only what decoding would alter is encoded.
_KEPT_IN_BASIC = "!$&'()*,/;=?@"
# What an answer in another shape raises. The HTTP client's own errors are OSErrors.
_SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)


class ProviderFailed(Refusal):
    status = 502
    code = "provider-failed"


class _Flow(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_provider(self) -> "_Provider":
        return _Provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return public_url(request, reverse("web:sign-on-callback"))


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = _Flow

    def __init__(self, request: HttpRequest) -> None:
        app = SocialApp(
            provider=self.id,
            provider_id="company",
            client_id=settings.OIDC_CLIENT_ID,
            secret=settings.OIDC_CLIENT_SECRET,
            settings={"server_url": settings.OIDC_ISSUER, "oauth_pkce_enabled": True},
        )
        super().__init__(request, app=app)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except (OAuth2Error, PyJWTError, OSError, *_SHAPE_ERRORS) as error:
        logger.warning("Sign-on at %s failed: %r", settings.OIDC_ISSUER, error.__cause__ or error)
        raise ProviderFailed(
            "The provider could not be reached, or its answer was not valid. Try again. "
            "A platform admin finds the cause in the server's log."
        ) from None


def start(request: HttpRequest, data: Json) -> str:
    """Return the provider's address for this visitor. `data` comes back from `finish`."""
    nonce = secrets.token_urlsafe(24)
    with _talking():
        response = _Provider(request).redirect(
            request,
            "login",
            data=data | {"nonce": nonce},
            scope=["openid", *settings.OIDC_SCOPES],
            auth_params={"nonce": nonce},
        )
    return str(response.url)


def finish(request: HttpRequest) -> tuple[Claims, Json]:
    if "code" not in request.GET:
        raise Forbidden("The provider did not sign you in.", code="provider-refused")
    provider = _Provider(request)
    try:
        state = provider.unstash_redirect_state(request, request.GET.get("state", ""))
    except PermissionDenied:
        message = "This sign-in has expired, or began in another browser. Start again."
        raise Forbidden(message, code="state-invalid") from None
    with _talking():
        flow = provider.get_oauth2_adapter(request)
        discovery, nonce = flow.openid_config, state["data"]["nonce"]
        answer = _redeem_code(flow, provider.app, state["pkce_code_verifier"])
        # Fetched for each sign-in, so a new key works at once, and a withdrawn one stops.
        token = verified_claims(
            answer["id_token"],
            discovery,
            nonce,
            lambda: _fetch(settings.OIDC_JWKS_URL or discovery["jwks_uri"]),
        )
        info = _userinfo(discovery, answer["access_token"])
        if info and info["sub"] != token["sub"]:
            raise ValueError("The user's info is about another subject than the ID token")
        # Providers differ in whether groups are in the ID token or in the user's info.
        claims = {**(info or {}), **token}
    return Claims.read(claims, userinfo_failed=info is None), state["data"]


def _redeem_code(flow: _Flow, app: SocialApp, verifier: str) -> Any:
    """Discovery tells how a provider can take a secret, but not how this client is registered."""
    _require_tls(flow.access_token_url)

    def redeem(*, basic: bool) -> Any:
        client = flow.get_client(flow.request, app)
        client.basic_auth = basic
        if basic:
            client.consumer_key = quote(app.client_id, safe=_KEPT_IN_BASIC)
            client.consumer_secret = quote(app.secret, safe=_KEPT_IN_BASIC)
        return flow.get_access_token_data(flow.request, app, client, verifier)

    if settings.OIDC_AUTH_METHOD or not app.secret:
        return redeem(basic=settings.OIDC_AUTH_METHOD == "client_secret_basic")
    try:
        return redeem(basic=flow.basic_auth)
    except OAuth2Error as error:
        logger.info("Sending the client secret the other way, after: %r", error)
        return redeem(basic=not flow.basic_auth)


def _userinfo(discovery: Json, access_token: str) -> Json | None:
    """Return None if it cannot be read. The ID token may still have every claim."""
    if "userinfo_endpoint" not in discovery:
        return {}
    try:
        return _fetch(discovery["userinfo_endpoint"], Authorization=f"Bearer {access_token}")
    except (OSError, ValueError) as error:
        logger.warning("The user info of %s could not be read: %s", settings.OIDC_ISSUER, error)
        return None


def _fetch(url: str, **headers: str) -> Json:
    _require_tls(url)
    with get_adapter().get_requests_session() as session:
        response = session.get(url, headers=headers)
    response.raise_for_status()
    return dict(response.json())


def _require_tls(url: str) -> None:
    """Only an issuer on loopback may be plain HTTP."""
    if urlsplit(url).scheme not in ("https", urlsplit(settings.OIDC_ISSUER).scheme):
        raise ValueError(f"The endpoint {url} has no TLS")
