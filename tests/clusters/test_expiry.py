"""Tokens that the portal cannot renew, and those that run out in a change."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accounts import users
from portal.fleet import credentials
from portal.fleet.models import Cluster, Credential
from portal.refusals import Conflict
from tests.changes.support import refusal_of, warnings
from tests.clusters.support import encoded
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM


def token_for(days):
    now = timezone.now()
    claims = {
        "sub": "system:serviceaccount:secret-portal:secret-portal",
        "iat": int((now - timedelta(days=7)).timestamp()),
        "exp": int((now + timedelta(days=days)).timestamp()),
    }
    return f"head.{encoded(json.dumps(claims))}.signature"


def moved(token, server="https://127.0.0.1:2"):
    return documents.cluster("dev-1", connection={"server": server, "token": token})


def stored():
    return Cluster.objects.get(name="dev-1").credential


@pytest.fixture
def guarded(portal):
    users.add_user(SYSTEM, "second", ["platform-admin"])
    portal.apply("admin", documents.administration(twoPerson=True))
    return portal


def test_a_token_that_expires_while_its_change_waits_replaces_nothing(guarded, days_pass):
    token, count = token_for(1), Credential.objects.count()
    change = guarded.apply("admin", moved(token))
    assert "cannot commit after that" in warnings(change)["credential-expires"]
    assert token not in json.dumps([change.documents, change.plan, change.warnings])

    days_pass(2)
    with pytest.raises(Conflict, match="The token expired"):
        guarded.approve("second", change)
    assert credentials.reveal(stored()) == "token-of-dev-1"
    assert Credential.objects.count() == count


def test_a_renewal_does_not_disturb_a_change_that_waits(guarded):
    change = guarded.apply("admin", documents.cluster("dev-1", drift="report"))
    assert change.state == "pending"
    credentials.renew(stored(), "renewed")
    assert guarded.approve("second", change).state == "committed"
    assert credentials.reveal(stored()) == "renewed"


def test_a_files_expired_token_does_not_replace_the_one_renewed_from_it(portal, days_pass):
    token = token_for(1)
    assert "credential-expires" not in warnings(portal.apply("admin", moved(token)))
    credentials.renew(stored(), "renewed")

    days_pass(2)
    assert portal.apply("admin", moved(token)).state == "unchanged"
    refusal = refusal_of(portal.apply, "admin", moved(token, "https://127.0.0.1:3"))
    assert [problem.code for problem in refusal.problems] == ["credential-expired"]
    assert credentials.reveal(stored()) == "renewed"


def test_any_other_expired_token_is_taken_with_a_warning(portal):
    change = portal.apply("admin", moved(token_for(-1)))
    assert (change.state, "credential-expired" in warnings(change)) == ("committed", True)
