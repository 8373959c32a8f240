"""Who may use the routes of users, sessions and tokens."""

from django.contrib.auth.tokens import default_token_generator
from django.utils.http import urlsafe_base64_encode

from portal.accounts.models import SecondFactor
from portal.tenants import service_accounts
from tests.routes.table import (
    ADMIN,
    ANYONE,
    AUTHOR,
    OWNER,
    READERS,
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


def prepare(world):
    owner = world.portal.actor("payments-owner")
    service_accounts.create(owner, "payments", world.parameters["name"])
    service_accounts.issue_token(owner, "payments", world.parameters["name"])
    SecondFactor.objects.create(user=world.portal.user("payments-editor"), last_step=0)
    return {}


MANAGERS = OWNER | ADMIN
ACCOUNT = {"name": "ci", "role": "viewer"}
# Nobody in the cast has a password to confirm with, and there is no provider.
UNCONFIRMED = {"POST": Access(SIGNED_IN, status=403)}

ACCESS = {
    "api:user-access": {"GET": Access(STAFF | AUTHOR)},
    "api:user-email": {"PUT": Access(ADMIN | AUTHOR, body={"email": "a@example.com"})},
    "api:user-deactivate": {"POST": Access(ADMIN)},
    "api:user-reactivate": {"POST": Access(ADMIN)},
    "api:user-totp": {"DELETE": Access(ADMIN)},
    "api:service-account-list": {"GET": Access(READERS), "POST": Access(MANAGERS, body=ACCOUNT)},
    "api:service-account-detail": {
        "GET": Access(READERS),
        "PUT": Access(MANAGERS, body={"role": "viewer"}),
        "DELETE": Access(MANAGERS),
    },
    "api:service-account-tokens": {"POST": Access(MANAGERS)},
    "web:sign-in-code": form(ANYONE, status=302),
    "web:sign-on": {"GET": Access(ANYONE, status=404)},
    "web:sign-on-callback": {"GET": Access(ANYONE, status=404)},
    "web:account": form(SIGNED_IN, body={"email": "a@example.com"}),
    "web:account-link": UNCONFIRMED,
    "web:totp": {"GET": Access(SIGNED_IN)} | UNCONFIRMED,
    "web:totp-off": UNCONFIRMED,
    "web:recovery-codes": UNCONFIRMED,
    "web:user-email": {"POST": Access(ADMIN | AUTHOR, body={"email": "a@example.com"})},
    "web:user-deactivate": {"POST": Access(ADMIN)},
    "web:user-reactivate": {"POST": Access(ADMIN)},
    "web:user-reset-totp": {"POST": Access(ADMIN)},
    "web:service-accounts": {"GET": Access(READERS), "POST": Access(MANAGERS, body=ACCOUNT)},
    "web:service-account": {"GET": Access(READERS), "POST": Access(MANAGERS, body=ACCOUNT)},
    "web:service-account-tokens": {"POST": Access(MANAGERS, body={"label": "CI"})},
    "web:service-account-remove": {"POST": Access(MANAGERS)},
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
    "web:refresh-skipped": {"GET": Access(SIGNED_IN)},
    "web:tokens": form(SIGNED_IN, body={"label": "Pipeline"}),
    "web:token-revoke": {"POST": Access(AUTHOR | ADMIN)},
}
