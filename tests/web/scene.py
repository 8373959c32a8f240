"""An installation in which every page has something to show, and the addresses of those pages."""

from importlib import import_module
from pathlib import Path

from django.utils import timezone

from portal.accounts import tokens, users
from portal.changes import reviewing
from portal.documents.fields import Ref
from portal.fleet.models import ClusterStatus
from portal.mappings import ledger, operations
from portal.mappings.models import Delivery
from tests.api.observations import held_object, observe_cluster
from tests.support import documents
from tests.support.fixtures_portal import SYSTEM

PROD = {"prod-eu-1": "eu", "prod-eu-2": "eu", "prod-us-1": "us"}
STORES = [
    {"kind": "ClusterSecretStore", "name": "vault", "health": "ready", "openToAll": True},
    {
        "kind": "SecretStore",
        "name": "aws",
        "namespace": "search",
        "health": "unproven",
        "openToAll": False,
    },
]


def observe(state, cause="", seen=None, **which):
    """Store what a worker would have seen of the deliveries that `which` selects."""
    deliveries = list(Delivery.objects.open().filter(**which))
    rows = Delivery.objects.filter(id__in=[delivery.id for delivery in deliveries])
    rows.update(state=state, cause=cause, state_since=timezone.now(), **(seen or {}))
    ledger.note_transitions(list(rows))
    return list(rows)


def _entries(key, *names):
    key = f"payments/${{environment}}/{key}"
    return [{"secretKey": name, "remoteRef": {"key": key, "property": name}} for name in names]


def _both(name, tenant="payments", **spec):
    key = f"{tenant}/${{environment}}/{name}"
    return documents.mapping(name, tenant, to=("dev", "prod"), key=key, **spec)


def _add_platform(portal, text):
    environment = documents.environment("prod", 1)
    environment["spec"]["description"] = text or "What customers use"
    portal.apply(
        "admin",
        documents.environment("dev"),
        environment,
        documents.backend(description=text),
        documents.tenant("payments", description=text or "Checkout and billing"),
        documents.tenant("search"),
        documents.cluster("dev-1", description=text),
        documents.cluster("dev-old"),
        *(documents.cluster(name, "prod", {"region": region}) for name, region in PROD.items()),
        reason=text or "Register the fleet",
    )


def _add_mappings(portal, text):
    data = [*_entries("db", "username", "password"), *_entries("db-ca", "ca.crt")]
    if text:
        data[0]["remoteRef"]["property"] = text
    db = _both("db", data=data, target={"name": "db-credentials"}, description=text)
    portal.commit(db, *map(_both, ("gateway", "queue", "smtp", "retired")), reason=text)
    portal.commit(_both("index", "search"), _both("crawler", "search"))
    db["spec"]["refreshInterval"] = "15m"
    return portal.commit(db, reason=text or "The database password now rotates hourly")


def _see_clusters(portal):
    portal.commit_removal("retired")
    ended = observe("removed", seen={"ended_at": timezone.now()}, mapping__name="retired")
    ledger.close_exposures(dict.fromkeys(ended, True), timezone.now())
    observe("synced", seen={"written_revision": 1, "written_at": timezone.now()})
    for status in ClusterStatus.objects.all():
        observe_cluster(status.cluster.name, api_version="v1", stores=STORES)
    observe("failed", "key-missing", mapping__name="db", cluster__name="prod-us-1")
    observe("applied", mapping__name="db", cluster__name="prod-eu-2")
    observe("stale", "refresh-overdue", mapping__name="index", cluster__name="prod-us-1")
    seen = {"divergence": "edited"}
    return observe("blocked", "drifted", seen, mapping__name="smtp", cluster__name="dev-1")[0]


def build_scene(portal, text=""):
    """Return each page as its name, who looks at it, and its address.

    `text` goes wherever a user can type freely.
    """
    _add_platform(portal, text)
    committed = _add_mappings(portal, text)
    drifted = _see_clusters(portal)
    held = held_object("forgotten")
    portal.remove("admin", Ref("Cluster", "dev-old"), "keep")
    observe_cluster("dev-old", error="timeout")
    operations.set_paused(portal.actor("admin"), Ref("Tenant", "search"), paused=True)
    ledger_mapping = _both("ledger", data=_entries("ledger", "token"), description=text)
    pending = portal.apply("payments-editor", ledger_mapping, reason=text or "The ledger goes live")
    question = text or "Is this the read-only token?"
    reviewing.comment(portal.actor("payments-owner"), pending.id, question)
    tokens.create_token(SYSTEM, "payments-editor", label=text or "Release pipeline", days=90)
    users.add_user(SYSTEM, "newcomer")
    event = portal.events(action="mapping.update")[0]["sequence"]
    db = "/tenants/payments/mappings/db/"
    by_reader = {
        "": {
            "sign-in": "/sign-in/",
            "set-password": users.issue_password_link(SYSTEM, "newcomer"),
        },
        "payments-approver": {
            "overview": "/",
            "inbox": "/review/",
            "review": f"/changes/{pending.id}/",
            "roll-out": f"/changes/{committed.id}/",
            "mappings": "/mappings/",
            "no-match": "/mappings/?q=nothing",
            "mapping": db,
            "manifest": f"{db}manifest/",
            "revisions": f"{db}revisions/",
            "rollback": f"{db}revisions/1/rollback/",
            "edit-mapping": f"{db}edit/",
            "remove-mapping": f"{db}remove/",
            "new-mapping": "/new/mapping/payments/",
            "password": "/password/",
        },
        "admin": {
            "admin-overview": "/",
            "choose-tenant": "/new/mapping/",
            "changes": "/changes/",
            "deliveries": "/deliveries/",
            "delivery": f"/deliveries/{drifted.id}/",
            "retained": "/retained-copies/",
            "held": "/held-objects/",
            "remove-held": f"/held-objects/{held.id}/remove/",
            "draining": "/clusters/dev-old/",
            "users": "/users/",
            "new-user": "/new/user/",
            "user": "/users/newcomer/",
            "tokens": "/tokens/",
            "audit": "/audit/",
            "event": f"/audit/{event}/",
            **_platform_pages(environment="prod", cluster="dev-1", backend="vault"),
            **_platform_pages(tenant="payments"),
        },
    }
    found = [(name, who, url) for who, pages in by_reader.items() for name, url in pages.items()]
    # Each of these modules adds to the scene, and returns more pages.
    for file in sorted(Path(__file__).with_name("scenes").glob("*.py")):
        found += import_module(f"tests.web.scenes.{file.stem}").pages(portal, text)
    return found


def _platform_pages(**names):
    pages = {}
    for kind, name in names.items():
        pages[f"{kind}s"] = f"/{kind}s/"
        pages[kind] = f"/{kind}s/{name}/"
        pages[f"edit-{kind}"] = f"/{kind}s/{name}/edit/"
    return pages
