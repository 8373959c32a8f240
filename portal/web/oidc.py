"""The authorization code flow with the company's OpenID provider, on django-allauth's client.

Its own views and account flows are not routed: the portal's rules decide who a subject is.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.urls import reverse

from portal.accounts.claims import Claims
from portal.manifests.canonical import Json
from portal.refusals import Forbidden, Refusal
from portal.web.requests import public_url

logger = logging.getLogger(__name__)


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

    def sociallogin_from_response(self, request: HttpRequest, response: Json) -> SocialLogin:
        return SocialLogin(account=SocialAccount(extra_data=response))


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    # The HTTP client's errors are OSErrors; the others come of an answer in another shape.
    except (OAuth2Error, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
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
        # TLS to this address is what vouches for the ID token (OpenID Connect Core, 3.1.3.7).
        if urlsplit(flow.access_token_url).scheme not in (
            "https",
            urlsplit(settings.OIDC_ISSUER).scheme,
        ):
            raise ValueError(f"The token endpoint {flow.access_token_url} has no TLS")
        client, verifier = flow.get_client(request, provider.app), state["pkce_code_verifier"]
        answer = flow.get_access_token_data(request, provider.app, client, verifier)
        provider.app.settings["fetch_userinfo"] = "userinfo_endpoint" in flow.openid_config
        login = flow.complete_login(
            request, provider.app, flow.parse_token(answer), response=answer
        )
        claims = _merged(login.account.extra_data, state["data"]["nonce"])
    return Claims.read(claims), state["data"]


def _merged(said: dict[str, Any], nonce: str) -> Json:
    """Providers differ in whether groups are in the ID token or in the user's info."""
    token = said["id_token"]
    info = said.get("userinfo", token)
    issuer = token["iss"].rstrip("/")  # As in the settings.
    if issuer != settings.OIDC_ISSUER:
        raise ValueError(f"The issuer is {issuer}, and not PORTAL_OIDC_ISSUER")
    if token.get("nonce") != nonce:
        raise ValueError("The ID token was issued for another sign-in")
    if info["sub"] != token["sub"]:
        raise ValueError("The user's info is about another subject than the ID token")
    return {**info, **token, "iss": issuer}
