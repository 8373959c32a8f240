"""A tenant under a removed one's name finds nothing of it, on any route that reads."""

import re

import pytest
from django.utils import timezone

from portal.accounts import tokens, users
from portal.actors import WORKER
from portal.audit import log
from portal.changes import break_glass, reviewing
from portal.documents.fields import Ref
from portal.evidence import packs
from portal.evidence.pack_building import build_pack
from portal.mappings import operations
from portal.mappings.models import Delivery
from portal.notifications import channels, following, outbox
from portal.tenants import service_accounts
from portal.tenants.models import Tenant
from tests.api.observations import held_object
from tests.audit.support import rows
from tests.routes.table import OWNER
from tests.routes.test_access import TABLES, get_resolver, given, request_for, walk
from tests.routes.visits import Visitor
from tests.routes.world import World
from tests.stores.support import seen_store
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM
from tests.web.scene import observe

MARKER = "bygone"
STORE = Ref("SecretStore", f"payments-{MARKER}/secret-portal-vault", "payments")
VISITOR = "payments-owner"  # Who owns both tenants, and so may have a pack of the first.


@pytest.fixture(autouse=True)
def own_data_folder(settings, tmp_path):
    settings.DATA_DIR = tmp_path


def old_mapping(name, **spec):
    key = f"payments/${{environment}}/{MARKER}"
    place = {"namespace": f"payments-{MARKER}", "target": {"name": f"{MARKER}-{name}"}}
    return documents.mapping(name, key=key, description=MARKER, **place | spec)


def live_a_full_life(portal):
    """Return the path parameters that name the old tenant's things."""
    users.add_user(SYSTEM, f"{MARKER}-member")
    tenant = documents.tenant(description=MARKER)
    tenant["spec"]["members"].append({"user": f"{MARKER}-member", "role": "owner"})
    portal.apply("admin", tenant, documents.environment("prod", 1, breakGlass=["payments-editor"]))
    owner = portal.actor(f"{MARKER}-member")

    portal.commit(old_mapping("db"), old_mapping(f"{MARKER}-kept"), reason=MARKER, ticket=MARKER)
    portal.commit_removal(f"{MARKER}-kept", secret="keep")
    observe("removed", seen={"ended_at": timezone.now()}, mapping__name=f"{MARKER}-kept")
    urgent = portal.apply("payments-editor", old_mapping(f"{MARKER}-urgent", to=["prod"]))
    break_glass.break_glass(
        portal.actor("payments-editor"), urgent.id, urgent.digest, reason=MARKER
    )
    waiting = portal.apply("payments-editor", old_mapping(f"{MARKER}-waiting", to=["prod"]))
    reviewing.comment(owner, waiting.id, MARKER)

    service_accounts.create(owner, "payments", "deploy", description=MARKER)
    service_accounts.create(owner, "payments", f"{MARKER}-robot")
    token, secret = service_accounts.issue_token(owner, "payments", "deploy", label=MARKER)
    tokens.authenticate_token(SYSTEM, secret)
    channel, _ = channels.create_channel(
        owner,
        name=MARKER,
        kind="webhook",
        destination=f"https://{MARKER}.example/hook",
        topics=["review"],
        tenant="payments",
    )
    message = outbox.send_test(owner, channel.id)
    log.record(WORKER, log.Entry("store.write", STORE, detail={"cluster": "dev-1"}))
    pack = packs.request_pack(portal.actor(VISITOR), {})
    build_pack(str(pack.id))
    operations.set_paused(portal.actor("admin"), Ref("Tenant", "payments"), paused=True)
    return secret, {
        "tenant": "payments",
        "name": "db",
        "number": 1,
        "change_id": urgent.id,
        "delivery_id": Delivery.objects.get(mapping__name="db").id,
        "held_id": held_object("unrelated").id,
        "token_id": token.id,
        "username": f"{MARKER}-member",
        "sequence": portal.events(action="mapping.create")[0]["sequence"],
        "account": "deploy",
        "channel_id": channel.id,
        "message_id": message.id,
        "pack_id": pack.id,
        "store_id": seen_store(f"payments-{MARKER}").id,
    }


def replace_the_tenant(portal, old_token):
    portal.remove("admin", Ref("Tenant", "payments"), "keep", reason=MARKER)
    portal.apply("admin", documents.tenant())
    portal.commit(documents.mapping("db"))
    service_accounts.create(portal.actor(VISITOR), "payments", "deploy")
    # What the old tenant left behind goes on making events.
    assert tokens.authenticate_token(SYSTEM, old_token) is None
    for delivery in Delivery.objects.open().exclude(removal=None):
        place = operations.where(delivery, delivery.cluster)
        ref, change_id = delivery.mapping.ref, delivery.change_id
        log.record(WORKER, log.Entry("delivery.remove", ref, detail=place, change_id=change_id))
        if delivery.mapping.removed_at:
            log.record(WORKER, log.Entry("delivery.drift", ref, detail=place | {"finding": "-"}))
    log.record(WORKER, log.Entry("store.remove", STORE, detail={"cluster": "dev-1"}))


def reading_routes(world):
    """Yield the path and query of each GET that an owner may make, and that has its parameters."""
    accesses = {name: m.get("GET") for t in TABLES.values() for name, m in t.ACCESS.items()}
    for route, parameters in walk(get_resolver()):
        if (access := accesses[route]) and access.allowed >= OWNER:
            here = world.with_parameters(given(access.path, world))
            path, query, _ = request_for(route, parameters, access, here)
            yield path, query


def showing_the_marker(portal, world):
    visitor = Visitor(portal)
    key = {"backend": "vault", "key": "payments/dev/*"}
    more = [("/keys/where/", key), ("/audit/access/", {"from": "2020-01-01"})]
    more += [
        (f"/api/v1/audit/{name}.csv", {"from": "2020-01-01"}) for name in ("access", "exposure")
    ]
    found = []
    for path, query in [*reading_routes(world), *more]:
        visit = visitor.visit(VISITOR, "GET", path, query, {})
        assert visit.status < 500, path
        if shown := re.search(f".{{0,60}}{MARKER}.{{0,30}}", visit.answer):
            found.append(f"{path}: {shown[0]}")
    return "\n".join(found)


@pytest.fixture
def world(portal):
    secret, parameters = live_a_full_life(portal)
    replace_the_tenant(portal, secret)
    missing = {n: v for table in TABLES.values() for n, v in getattr(table, "MISSING", {}).items()}
    return World(portal, missing | parameters, "", {})


def test_no_route_shows_the_former_tenant(portal, world):
    shown = showing_the_marker(portal, world)
    assert not shown, shown


def test_nor_does_the_log_once_the_former_channels_are_removed(portal, world):
    while following.follow():
        pass
    assert portal.events(action="channel.remove", tenant="payments")
    assert MARKER not in str(rows(portal, "events", VISITOR))


def test_the_namesake_has_its_own_history_and_auditors_have_both(portal, world):
    own = [row["action"] for row in rows(portal, "events", VISITOR)]
    assert own == [
        "tenant.create",
        "change.propose",
        "change.commit",
        "mapping.create",
        "service-account.create",
    ]
    (robot,) = rows(portal, "access", VISITOR, user="payments/deploy", from_="2020-01-01")
    assert robot["last_used_at"] is None
    assert not Tenant.objects.get(name="payments").paused
    for report in ("events", "changes", "access", "exposure", "exceptions"):
        assert MARKER in str(rows(portal, report, tenant="payments", from_="2020-01-01")), report
