from portal.accounts import second_factor, users
from portal.accounts.claims import Claims
from portal.accounts.models import SecondFactor
from portal.actors import Actor
from portal.tenants import people, service_accounts
from tests.support.fixtures_portal import SYSTEM


def pages(portal, text):
    owner = portal.actor("payments-owner")
    service_accounts.create(owner, "payments", "release", description=text or "Deploys from main")
    service_accounts.issue_token(
        owner, "payments", "release", label=text or "Plans", read_only=True
    )
    groups = frozenset([text or "engineering"])
    claims = Claims("https://id.example", text or "00u1a2", "maya", "maya@example.com", groups)
    people.sign_on(Actor("anonymous"), claims)
    leaver = users.add_user(SYSTEM, "leaver")
    users.set_password(SYSTEM, leaver, "long enough to pass")
    SecondFactor.objects.create(user=leaver, ciphertext=second_factor.new_secret(), last_step=0)
    people.deactivate(SYSTEM, "leaver")
    accounts = "/tenants/payments/service-accounts/"
    return [
        ("account", "payments-approver", "/account/"),
        ("totp", "payments-approver", "/account/totp/"),
        ("linked-user", "admin", "/users/maya/"),
        ("deactivated-user", "admin", "/users/leaver/"),
        ("service-accounts", "admin", accounts),
        ("service-account", "admin", f"{accounts}release/"),
    ]
