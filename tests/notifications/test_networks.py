"""Who may open a private range to webhooks."""

from argparse import ArgumentParser

import pytest

from portal.cli.commands.notifications import add_to
from portal.cli.notifications import run
from portal.notifications import networks
from tests.api.client import Caller, problem
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import administer
from tests.web.pages import visit


@pytest.fixture
def guarded(empty_portal):
    networks.set_networks(SYSTEM, ["127.0.0.0/30", "::1"])
    administer(two_person=True)
    return empty_portal


def command(line):
    parser = ArgumentParser()
    add_to(parser.add_subparsers())
    run(parser.parse_args(line.split()))


def test_one_admin_closes_and_narrows_ranges_but_opens_none(guarded):
    wider = {"networks": ["127.0.0.0/29"]}
    answer = Caller("admin").request("PUT", "notifications/networks/", wider)
    assert problem(answer, 403)["code"] == "two-person"
    page = visit(guarded, "admin", "/notifications/networks/")
    refused = page.press("Save", {"networks": "127.0.0.0/29"})
    assert "secret-portal webhooks allow" in refused.text

    refused.press("Save", {"networks": "127.0.0.1"})
    assert networks.networks_for(SYSTEM) == ["127.0.0.1/32"]
    assert not guarded.events(action="access.weaken", actor_name="admin")


def test_the_server_opens_one_and_that_is_flagged(guarded):
    command("webhooks allow 127.0.0.9")
    assert networks.networks_for(SYSTEM) == ["127.0.0.0/30", "::1/128", "127.0.0.9/32"]
    (event,) = guarded.events(action="access.weaken")
    assert event["detail"]["flags"] == ["Webhooks may now reach 127.0.0.9/32."]
    with pytest.raises(SystemExit, match="Entry 1 is not"):
        command("webhooks allow 127.0.0.9/8")
