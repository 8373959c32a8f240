import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accounts.models import Token, User
from portal.accounts.tokens import authenticate_token, create_token, revoke_token, tokens_for
from portal.actors import Actor
from portal.refusals import Forbidden, Malformed, NotFound
from portal.tenants.access import actor_for

VISITOR = Actor("anonymous", source_address="192.0.2.1")


@pytest.fixture
def issued(empty_portal):
    return create_token(empty_portal.actor("stranger"), "stranger", label="CI", days=30)


def test_only_the_hash_is_stored(empty_portal, issued):
    token, secret = issued
    assert token.hash == hashlib.sha256(secret.encode()).hexdigest()
    assert secret not in str([list(Token.objects.values()), empty_portal.events()])
    assert authenticate_token(VISITOR, secret) == token
    assert authenticate_token(VISITOR, token.hash) is None
    assert Token.objects.get().last_used_at


def test_a_token_expires(issued, monkeypatch):
    token, secret = issued
    monkeypatch.setattr(timezone, "now", lambda: token.expires_at - timedelta(seconds=1))
    assert authenticate_token(VISITOR, secret) == token
    monkeypatch.setattr(timezone, "now", lambda: token.expires_at)
    assert authenticate_token(VISITOR, secret) is None


def test_an_inactive_user_has_no_token(issued):
    User.objects.update(is_active=False)
    assert authenticate_token(VISITOR, issued[1]) is None


@pytest.mark.parametrize("revoker", ["stranger", "admin"])
def test_revoking_closes_the_row(empty_portal, issued, revoker):
    token, secret = issued
    revoke_token(empty_portal.actor(revoker), token.id)
    assert str(Token.objects.get().ended_by) == empty_portal.events()[-1]["id"]
    assert authenticate_token(VISITOR, secret) is None
    assert empty_portal.events()[-1]["reason"] == "token-ended"


def test_others_cannot_revoke_it(empty_portal, issued):
    assert not tokens_for(empty_portal.actor("payments-owner"))
    for name, refusal in (("payments-owner", NotFound), ("auditor", Forbidden)):
        with pytest.raises(refusal):
            revoke_token(empty_portal.actor(name), issued[0].id)


def test_neither_an_admin_nor_a_token_makes_a_token_for_a_user(empty_portal):
    by_token = actor_for(empty_portal.user("stranger"), token_id="a")
    for actor in (empty_portal.actor("admin"), by_token):
        with pytest.raises(Forbidden):
            create_token(actor, "stranger")


@pytest.mark.parametrize("options", [{"days": 0}, {"days": 10**9}, {"label": "a" * 101}])
def test_bad_options(empty_portal, options):
    with pytest.raises(Malformed):
        create_token(empty_portal.actor("admin"), "admin", **options)


def test_guessing_is_recorded_once_a_minute_without_the_guess(empty_portal):
    assert not any(authenticate_token(VISITOR, f"guess{odd}") for odd in ("", "\x00", "\ud800"))
    (event,) = empty_portal.events(action="token.use")
    assert (event["reason"], event["source_address"]) == ("token-unknown", "192.0.2.1")
    assert "guess" not in str(event)
