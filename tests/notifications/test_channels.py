"""Managing channels through the API and the pages."""

import re

import pytest
from django.db import connection
from standardwebhooks import Webhook

from portal.fleet.models import Credential
from portal.notifications import channels
from portal.notifications.models import Channel
from tests.api.client import Caller, problem
from tests.notifications.support import add_channel, work
from tests.support import documents
from tests.web.pages import visit

CHANNELS = "notifications/channels/"
NEW = {"tenant": "payments", "name": "On call", "kind": "webhook", "topics": ["review"]}


def whole_database():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            yield from map(repr, cursor.fetchall())


def test_a_channels_life_leaves_no_url_key_or_answer_anywhere(portal, receiver, caplog):
    owner, credentials = Caller("payments-owner"), Credential.objects.count()
    created = owner.post(CHANNELS, NEW | {"destination": f"{receiver.url}/hush-1"})
    path = f"{CHANNELS}{created['channel']['id']}/"
    settings = {"name": "Chat", "topics": ["drift"], "destination": f"{receiver.url}/hush-2"}
    assert owner.call("PUT", path, settings)["destination"] == "127.0.0.1"
    problem(owner.request("PUT", path, settings | {"destination": "ftp://hush-3"}), 400)
    key = owner.post(f"{path}rotate-key/")["signingKey"]
    receiver.status = 500
    message = owner.post(f"{path}test/")
    work()
    receiver.status = 200
    owner.post(f"notifications/log/{message['id']}/retry/")
    work()
    assert [request.path for request in receiver.requests] == ["/hush-2"] * 2
    [logged] = owner.list("notifications/log/", state="sent", channel=created["channel"]["id"])
    assert [attempt["status"] for attempt in logged["attempts"]] == [500, 200]

    pages = [visit(portal, "admin", f"/{url}").html for url in (path, "notifications/log/")]
    everything = str([*whole_database(), owner.get(path), logged, pages, caplog.text])
    for private in ("hush-", key[6:], created["signingKey"][6:], "words-of-the-receiver"):
        assert private not in everything

    owner.call("DELETE", path)
    assert Credential.objects.count() == credentials
    actions = [e["action"] for e in portal.events(object_kind="Channel", outcome="success")]
    assert actions == [f"channel.{a}" for a in ("create", "update", "rotate-key", "test", "remove")]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"destination": "http://127.0.0.1:1/"}, "private"),
        ({"destination": "https://[::ffff:127.0.0.1]:1/"}, "private"),
        ({"destination": "https://2130706433:1/"}, "Give a URL"),
        ({"destination": "https://0x7f.1:1/"}, "Give a URL"),
        ({"destination": "https://localhost:99999/"}, "Give a URL"),
        ({"destination": "localhost/path"}, "Give a URL"),
        ({"destination": "https:///path"}, "Give a URL"),
        ({"destination": "https://localhost:1/a\r\nb"}, "Percent-encode"),
        ({"destination": "https://localhost:1/" + "a" * 2000}, "2,000"),
        ({"kind": "email", "destination": "a@example.com, b@example.com"}, "one e-mail"),
        ({"kind": "email", "destination": "a@example.com\nBcc: b@example.com"}, "one e-mail"),
        ({"name": "https://localhost:1/hush"}, "cannot hold a URL"),
        ({"topics": []}, "at least one"),
        ({"topics": ["checkpoint"]}, "installation's"),
        ({"tenant": "", "kind": "slack", "topics": ["checkpoint"]}, "signed webhooks"),
    ],
)
def test_bad_input_is_refused_with_its_cause(portal, fields, advice):
    body = NEW | {"destination": "https://localhost:1/"} | fields
    assert advice in problem(Caller("admin").request("POST", CHANNELS, body), 400)["message"]


def test_only_an_admin_makes_the_installations_channels(portal):
    body = NEW | {"tenant": "", "destination": "https://localhost:1/"}
    for name in ("payments-owner", "auditor"):
        problem(Caller(name).request("POST", CHANNELS, body), 403)


def test_names_are_unique_and_channels_are_few(portal, monkeypatch):
    owner, body = Caller("payments-owner"), NEW | {"destination": "https://localhost:1/"}
    owner.post(CHANNELS, body)
    assert problem(owner.request("POST", CHANNELS, body), 409)["code"] == "name-taken"
    monkeypatch.setattr(channels, "MAX_CHANNELS", 1)
    refused = owner.request("POST", CHANNELS, body | {"name": "Other"})
    assert problem(refused, 409)["code"] == "too-many-channels"


def test_an_owner_adds_tests_and_disables_a_channel_on_its_page(portal, receiver):
    form = visit(portal, "payments-owner", "/notifications/channels/new/")
    typed = {"name": "On call", "kind": "webhook", "destination": "hush"}
    refused = form.press("Add channel", typed)
    assert (refused.status, refused.values["name"]) == (400, "On call")
    assert "hush" not in refused.html
    added = refused.press("Add channel", {"destination": f" {receiver.url}/ "})
    [key] = re.findall(r"whsec_[\w+/=]+", added.html)

    receiver.status = 503
    page = added.press("Send a test")
    assert key not in page.html
    work()
    page = visit(portal, "payments-owner", page.path)
    assert "The receiver answered with an error. Status 503." in page.text
    page = page.press("Retry")
    work()
    request = receiver.requests[1]
    assert Webhook(key).verify(request.body, request.headers)["type"] == "channel.test"

    page = page.press("Save", {"state": "disabled"})
    assert ("The channel is disabled" in page.text, page.offers("Send a test")) == (True, False)
    page.press("Remove it")
    assert not Channel.objects.exists()


def test_an_admin_sets_the_ranges_on_their_page(portal):
    page = visit(portal, "admin", "/notifications/networks/")
    refused = page.press("Save", {"networks": "127.0.0.1\r\n127.0.0.5/8"})
    assert "Entry 2 is not" in refused.text
    refused.press("Save", {"networks": "127.0.0.1, 127.0.0.1/32\r\n\r\n::1\r\n"})
    assert Caller("auditor").get("notifications/networks/") == {
        "networks": ["127.0.0.1/32", "::1/128"]
    }


def test_people_choose_their_mail_and_see_only_their_own(portal, mailbox):
    add_channel(portal, "team@example.com", "payments", kind="email")
    visit(portal, "payments-owner", "/notifications/").press("Save", {"topics": ["drift"]})
    portal.apply("payments-editor", documents.mapping(to=["prod"]))
    work()
    assert set(mailbox.take()) == {"payments-approver", "team"}
    readers = {
        name: {message["username"] for message in Caller(name).list("notifications/log/")}
        for name in ("payments-approver", "payments-owner", "search-owner")
    }
    assert list(readers.values()) == [{"payments-approver"}, {None}, set()]
    muting = Caller("admin").request(
        "PUT", "notifications/preferences/", {"muted": ["break-glass"]}
    )
    problem(muting, 400)
