from dataclasses import replace

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from portal.accounts import limits, passwords, users
from portal.accounts.models import Counter
from portal.refusals import Refusal
from tests.api.client import Caller, problem
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import VISITOR

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def _password(empty_portal):
    users.set_password(SYSTEM, empty_portal.user("admin"), PASSWORD)


def attempt(name="admin", password="wrong", address="192.0.2.1"):
    try:
        passwords.check_password(replace(VISITOR, source_address=address), name, password)
    except Refusal as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize("name", ["admin", "nobody"])
def test_guessing_is_stopped_alike_for_real_and_unknown_names(name):
    assert [attempt(name) for _ in range(10)] == [403] * 10
    assert attempt(f" {name.upper()}", PASSWORD) == 429
    assert name not in str(list(Counter.objects.values()))


def test_the_user_still_gets_in_from_elsewhere_or_later(clock):
    assert {attempt(address=f"2001:db8::{number}") for number in range(60)} == {403, 429}
    assert attempt(password=PASSWORD) == 200
    clock.advance(minutes=15)
    assert attempt(password=PASSWORD, address="2001:db8::1") == 200


def test_many_addresses_or_many_names_do_not_help():
    assert [attempt(address=f"198.51.100.{n}") for n in range(51)][-2:] == [403, 429]
    assert [attempt(f"user{n}") for n in range(101)][-2:] == [403, 429]


def test_signing_in_often_is_not_throttled():
    assert {attempt(password=PASSWORD) for _ in range(12)} == {200}


def test_a_flood_on_a_real_name_is_counted_in_few_events(empty_portal, clock):
    for _ in range(200):
        attempt()
    clock.advance(minutes=1)
    attempt()
    events = empty_portal.events(action="session.sign-in")
    assert [(event["reason"], event["detail"].get("count")) for event in events] == [
        ("wrong-credentials", None),
        ("repeated", 199),
        ("too-many-requests", None),
    ]


def test_the_api_answers_429_until_the_next_minute(empty_portal, settings, clock):
    settings.RATE_LIMIT = 5
    first, second = Caller("admin"), Caller("admin")
    assert [first.request("GET", "me/").status_code for _ in range(7)] == [200] * 5 + [429] * 2
    response = second.request("GET", "me/")
    problem(response, 429)
    assert [event["reason"] for event in empty_portal.events(outcome="refused")] == ["rate-limited"]
    assert Caller("auditor").get("me/")
    clock.advance(seconds=int(response["Retry-After"]))
    assert first.get("me/")


def test_the_limit_is_shared_by_processes(empty_portal, settings, clock):
    settings.RATE_LIMIT = 100
    processes, actor = [limits.RateLimiter() for _ in range(3)], empty_portal.actor("admin")
    admitted = 0
    for number in range(300):
        try:
            processes[number % 3].admit(actor)
        except limits.TooManyRequests:
            continue
        admitted += 1
    assert 100 <= admitted <= 100 + 3 * 5


def test_ordinary_reads_write_nothing():
    caller = Caller("admin")
    caller.get("me/")
    with CaptureQueriesContext(connection) as queries:
        for _ in range(20):
            caller.get("me/")
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


@pytest.mark.parametrize(
    ("proxies", "header", "address"),
    [
        (0, "192.0.2.7", "127.0.0.1"),
        (1, "203.0.113.9, 192.0.2.7", "192.0.2.7"),
        (2, "203.0.113.9, 2001:db8::1, 192.0.2.7", "2001:db8::1"),
        (2, "192.0.2.7", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
    ],
)
def test_only_what_our_proxies_added_is_believed(empty_portal, settings, proxies, header, address):
    settings.PROXY_COUNT = proxies
    Client().get("/api/v1/me/", headers={"Authorization": "Bearer x", "X-Forwarded-For": header})
    assert empty_portal.events()[-1]["source_address"] == address
