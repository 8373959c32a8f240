"""Who may use the routes of users, sessions and tokens."""

from django.contrib.auth.tokens import default_token_generator
from django.utils.http import urlsafe_base64_encode

from tests.routes.table import (
    ADMIN,
    ANYONE,
    AUTHOR,
    SIGNED_IN,
    STAFF,
    Access,
    form,
)

LIST = {"GET": Access(SIGNED_IN)}


def _password_link(world):
    user = world.portal.user("stranger")
    return {
        "uidb64": urlsafe_base64_encode(str(user.id).encode()),
        "token": default_token_generator.make_token(user),
    }


ACCESS = {
    "api:me": {"GET": Access(SIGNED_IN)},
    "api:token-list": LIST,
    "api:token-detail": {"DELETE": Access(AUTHOR | ADMIN)},
    "api:user-list": {"GET": Access(STAFF), "POST": Access(ADMIN, body={"username": "new"})},
    "api:user-detail": {"GET": Access(STAFF)},
    "api:user-roles": {"PUT": Access(ADMIN, body={"roles": ["auditor"]})},
    "web:sign-in": form(ANYONE),
    "web:sign-out": {"POST": Access(SIGNED_IN, status=302)},
    "web:set-password": form(ANYONE, _password_link),
    "web:password": form(SIGNED_IN),
    "web:users": {"GET": Access(STAFF)},
    "web:user-new": form(ADMIN, body={"name": "new"}),
    "web:user": {"GET": Access(STAFF)},
    "web:user-roles": {"POST": Access(ADMIN, body={"roles": "auditor"})},
    "web:user-password-link": {"POST": Access(ADMIN, status=403)},
    "web:tokens": form(SIGNED_IN, body={"label": "Pipeline"}),
    "web:token-revoke": {"POST": Access(AUTHOR | ADMIN)},
}
