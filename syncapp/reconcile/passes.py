"""One pass over one cluster: look, compare, record, write the differences, and say when next."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import DatabaseError

from portal import clock
from portal.mappings.states import Cause, State
from syncapp.engine.decisions import Decision
from syncapp.engine.external_secrets import outcomes
from syncapp.engine.external_secrets.deciding import decide
from syncapp.engine.external_secrets.writing import ExternalSecretWriter
from syncapp.engine.observing import Observation, observe
from syncapp.kube.addresses import Address
from syncapp.kube.client import ClusterError, KubeClient
from syncapp.kube.external_secrets import ExternalSecrets, served_version
from syncapp.kube.stores import StoreName, read_stores
from syncapp.logs import log_without_text
from syncapp.reconcile import leases, recording
from syncapp.reconcile.leases import Lease, LeaseLost
from syncapp.reconcile.loading import ClusterEdited, Work, load_address, load_work
from syncapp.reconcile.stores.upkeep import StoreUpkeep

DEADLINE = timedelta(minutes=10)
_SOONEST_FOLLOW_UP = 0.3
_UNSETTLED = (State.PENDING, State.APPLIED, State.REMOVING, State.FAILED)


async def run_pass(lease: Lease, on_answer: Callable[[], None] = lambda: None) -> None:
    """Work on a cluster and give the lease back. Database calls go to one shared thread."""
    keeper = asyncio.create_task(_keep(lease))
    try:
        with suppress(LeaseLost):
            await _reconcile_and_release(lease, on_answer)
    finally:
        keeper.cancel()


async def _reconcile_and_release(lease: Lease, on_answer: Callable[[], None]) -> None:
    # Unless the pass gets further, as when it is cancelled, the cluster is due again at once.
    give_back: Callable[[], None] = lease.release
    try:
        with suppress(ClusterEdited, LeaseLost):
            async with asyncio.timeout(DEADLINE.total_seconds()):
                give_back = partial(lease.release, *await _reconcile(lease, on_answer))
    except TimeoutError:
        give_back = partial(lease.fail, ClusterError("timeout"))
    except ClusterError as error:
        give_back = partial(lease.fail, error)
    except Exception as error:
        log_without_text("A pass failed", error)
        give_back = partial(lease.fail, ClusterError("internal-error"))
    finally:
        await sync_to_async(give_back)()


async def _keep(lease: Lease) -> None:
    while True:
        await asyncio.sleep(leases.DURATION.total_seconds() / 4)
        # A pass whose lease has gone finds out when it next records, and stops there.
        with suppress(LeaseLost, DatabaseError):
            await sync_to_async(lease.renew)()


async def _reconcile(lease: Lease, on_answer: Callable[[], None]) -> tuple[int, timedelta]:
    address = await sync_to_async(load_address)(lease)
    async with address.connect() as kube:
        started = time.monotonic()
        version = await served_version(kube)
        on_answer()
        observation = await observe(kube, version, address.namespaces)
        work, stores, decisions = await _decide(kube, lease, address, observation)
        snapshot = work.snapshot
        cost = time.monotonic() - started

        await stores.act()
        api = ExternalSecrets(kube, snapshot.api_version)
        writer = ExternalSecretWriter(api, snapshot, clock.now)
        record = sync_to_async(partial(recording.record, lease, work))
        await writer.run([decision for decision in decisions if decision.action], record)
        if not snapshot.paused:
            doomed = {h.uid: h.removal.keeps_secret for h in work.held_objects if h.removal}
            await writer.delete_strays(doomed)
        if writer.left_work or stores.left_work:
            return work.requests, timedelta(seconds=max(_SOONEST_FOLLOW_UP, cost))
    return work.requests, _next_pass(work, cost, stores.due_times())


async def _decide(
    kube: KubeClient, lease: Lease, address: Address, observation: Observation
) -> tuple[Work, StoreUpkeep, list[Decision]]:
    """Decide again if a commit came meanwhile, but not for ever: commits may never stop."""
    for _ in range(3):
        work = await sync_to_async(load_work)(lease, address, observation)
        stores = StoreUpkeep(kube, lease, work)
        await stores.look(observation.readable)
        work = await _with_store_health(kube, lease, work, observation, stores)
        decisions = stores.hold_back([decide(d, work.snapshot) for d in work.snapshot.deliveries])
        found = [outcomes.of_decision(decision, work.snapshot) for decision in decisions]
        # Drift is on the record before its repair wipes out the evidence.
        if not await sync_to_async(recording.record_observation)(lease, work, found):
            break
    return work, stores, decisions


async def _with_store_health(
    kube: KubeClient, lease: Lease, work: Work, observation: Observation, stores: StoreUpkeep
) -> Work:
    snapshot = work.snapshot
    if not snapshot.api_version:
        return work
    used = {StoreName.used_by(d.spec, d.namespace) for d in snapshot.deliveries}
    prefix = ExternalSecrets(kube, snapshot.api_version).prefix
    report = await read_stores(kube, prefix, observation.readable, used, stores.reports)
    await sync_to_async(lease.row.update)(stores=report)
    health = {StoreName(s["kind"], s["namespace"], s["name"]): s["health"] for s in report}
    return replace(work, snapshot=replace(snapshot, stores=health))


def _next_pass(work: Work, cost: float, also_due: Iterable[datetime] = ()) -> timedelta:
    """Look again soon while an answer from ESO is due, and less often the longer it takes."""
    now = clock.now()
    awaited = (since for since in _awaiting_since(work) if not clock.is_ahead(since))
    waits = [(now - since).total_seconds() / 2 for since in awaited]
    retries = (d.retry_at for d in work.snapshot.deliveries if d.retry_at)
    waits += ((retry_at - now).total_seconds() for retry_at in (*retries, *also_due))
    interval = settings.SYNC_INTERVAL * random.uniform(0.9, 1)  # noqa: S311
    follow_up = max(min(waits, default=interval), _SOONEST_FOLLOW_UP, 2 * cost)
    return timedelta(seconds=min(interval, follow_up))


def _awaiting_since(work: Work) -> Iterator[datetime]:
    for delivery in work.snapshot.deliveries:
        if (
            delivery.state in _UNSETTLED
            and not delivery.retry_at
            and delivery.cause != Cause.PAUSED
        ):
            yield delivery.state_since
        if delivery.refresh_outstanding and delivery.refresh_requested_at:
            yield delivery.refresh_requested_at
    yield from (held.removal.created_at for held in work.held_objects if held.removal)
