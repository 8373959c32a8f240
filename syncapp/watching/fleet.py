"""Keeps one worker's share of the watches running, and turns their news into requests."""

import asyncio
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError

from portal import clock
from portal.fleet.namespaces import ALL
from portal.inventory.queries import survey_interval
from syncapp.logs import log_without_text
from syncapp.reconcile.database import bookkeeping, in_database
from syncapp.watching import leases
from syncapp.watching.leases import Report, Watched
from syncapp.watching.watcher import Watcher

_ROUND_SECONDS = 3.0
_GATHERING_SECONDS = 0.1  # One act causes several events.
_REST_SECONDS = 0.4
_LISTS_AT_ONCE = 6


@dataclass
class _Running:
    watcher: Watcher
    task: asyncio.Task[None]
    told_live: bool | None = None
    told_heard_at: float = 0
    told_of_namespaces: tuple[bool | None, bool] = (None, False)
    # However much changes, a watch causes no more whole lists than polling would.
    next_full: float = 0
    next_survey: float = 0


@contextmanager
def _going_on() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_without_text("The watches could not reach the database", error)


class Watches:
    def __init__(self) -> None:
        self._holder = uuid.uuid4()
        self._running: dict[uuid.UUID, _Running] = {}
        self._has_news, self._listing = asyncio.Event(), asyncio.Semaphore(_LISTS_AT_ONCE)
        self._unstored = Report()
        self._next_interval = 0.0

    async def run(self) -> None:
        reporting = asyncio.create_task(self._report_news())
        try:
            while True:
                with _going_on():
                    await self._round()
                await asyncio.sleep(_ROUND_SECONDS)
        finally:
            tasks = [reporting, *(running.task for running in self._running.values())]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with suppress(DatabaseError):
                await bookkeeping(leases.give_up, self._holder)

    async def _round(self) -> None:
        known = {key: running.watcher.cluster for key, running in self._running.items()}
        wanted = await bookkeeping(leases.keep, self._holder, known)
        for key, running in list(self._running.items()):
            if running.task.done() or wanted.get(key) != running.watcher.cluster:
                self._stop(key)
        for key in wanted.keys() - self._running.keys():
            self._start(wanted[key])
        if time.monotonic() > self._next_interval:
            self._next_interval = time.monotonic() + settings.SYNC_INTERVAL
            for running in self._running.values():
                running.watcher.find_overdue()
                running.watcher.news.start_interval()
        self._has_news.set()

    def _start(self, cluster: Watched) -> None:
        watcher = Watcher(cluster, self._listing, self._has_news.set)
        self._running[cluster.id] = _Running(watcher, asyncio.create_task(watcher.run()))

    def _stop(self, key: uuid.UUID) -> None:
        running = self._running.pop(key)
        if running.task.done():
            log_without_text("A watch failed", running.task.exception() or RuntimeError())
        running.task.cancel()
        if running.told_live:
            self._unstored.live[key] = False
            self._unstored.namespaces[key] = {ALL}

    async def _report_news(self) -> None:
        next_vouching = 0.0
        while True:
            await self._has_news.wait()
            await asyncio.sleep(_GATHERING_SECONDS)
            self._has_news.clear()
            now, monotonic, heard = clock.now(), time.monotonic(), {}
            for key, running in self._running.items():
                self._gather(key, running, monotonic)
                is_due = monotonic > next_vouching and running.told_live
                if is_due and running.watcher.heard_at > running.told_heard_at:
                    running.told_heard_at = running.watcher.heard_at
                    heard[key] = now - timedelta(seconds=monotonic - running.told_heard_at)
            with _going_on():
                await self._store()
                if heard:  # Only once the news from before then is on the work list.
                    next_vouching = monotonic + _ROUND_SECONDS / 2
                    await in_database(leases.vouch, heard)
            await asyncio.sleep(_REST_SECONDS)

    async def _store(self) -> None:
        report, self._unstored = self._unstored, Report()
        try:
            if report:
                await in_database(leases.store, self._holder, report)
        except DatabaseError:
            self._unstored.full |= report.full | report.names.keys()
            self._unstored.surveys |= report.surveys
            self._unstored.live = report.live | self._unstored.live
            self._unstored.sees_namespaces = report.sees_namespaces | self._unstored.sees_namespaces
            self._unstored.namespaces |= {key: {ALL} for key in report.namespaces}
            raise

    def _gather(self, key: uuid.UUID, running: _Running, now: float) -> None:
        news, report, is_live = running.watcher.news, self._unstored, running.watcher.is_live
        if is_live is not None and is_live != running.told_live:
            report.live[key] = running.told_live = is_live
            news.of_stores = news.of_others = False
        # The job that lists namespaces polls or rests, as it finds the watch.
        if (
            state := (running.told_live, running.watcher.sees_namespaces)
        ) != running.told_of_namespaces:
            running.told_of_namespaces, report.sees_namespaces[key] = state, state[1]
            news.namespaces.add(ALL)
        if news.namespaces:
            report.namespaces.setdefault(key, set()).update(news.namespaces)
            news.namespaces = set()
        if news.names:
            report.names[key], news.names = news.names, set()
        if news.of_stores and running.told_live and now > running.next_full:
            report.full.add(key)
            news.of_stores, running.next_full = False, now + settings.SYNC_INTERVAL
        if news.of_others and running.told_live and now > running.next_survey:
            report.surveys.add(key)
            news.of_others, running.next_survey = False, now + survey_interval().total_seconds()
