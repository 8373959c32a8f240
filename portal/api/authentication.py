"""Bearer tokens. The API takes no session, so a page's cookie can never write through it."""

from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from portal.accounts.models import User
from portal.accounts.tokens import authenticate_token
from portal.actors import Actor
from portal.requests import visitor
from portal.tenants.access import actor_for


class BearerAuthentication(BaseAuthentication):
    """Sets `request.auth` to the actor."""

    def authenticate(self, request: Request) -> tuple[User, Actor] | None:
        scheme, _, secret = get_authorization_header(request).decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            return None
        sender = visitor(request)
        token = authenticate_token(sender, secret.strip())
        if token is None:
            raise AuthenticationFailed("This token is unknown, expired or revoked.")
        return token.user, actor_for(token.user, sender, token_id=str(token.id))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
