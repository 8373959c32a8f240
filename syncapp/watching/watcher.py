"""The watch of one cluster: a stream for each collection, and the news that they bring."""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import partial

from django.conf import settings

from portal import clock
from portal.documents import generators
from portal.documents.api_groups import ESO_GROUP
from portal.fleet.models import observation_deadline
from portal.fleet.namespaces import ALL
from syncapp.kube import namespaces
from syncapp.kube.client import KubeClient, scoped_paths
from syncapp.kube.watch import Stream
from syncapp.reconcile.database import in_database
from syncapp.watching.leases import Watched, address_of_watched
from syncapp.watching.news import Cache, Name, News, Summary, summarise, summarise_store

_LONGEST_STREAM = 240.0
# Each takes two connections. A cluster that lists more namespaces is polled.
MOST_NAMESPACES = 50


class Watcher:
    def __init__(
        self, cluster: Watched, listing: asyncio.Semaphore, on_news: Callable[[], None]
    ) -> None:
        self.cluster, self.news = cluster, News()
        self._listing, self._on_news = listing, on_news
        self._caches: list[Cache] = []
        self._skew = 0.0
        # What is known outlasts the longest quiet stream, and a change of workers after it.
        trusted_for = (clock.now() - observation_deadline()).total_seconds()
        longest = min(0.45 * trusted_for, _LONGEST_STREAM)
        self._objects = self._streams("externalsecrets", cluster.namespaces, longest)
        self._stores = [
            *self._streams("secretstores", cluster.namespaces, _LONGEST_STREAM),
            *self._streams("clustersecretstores", (), _LONGEST_STREAM),
        ]
        for kind in cluster.generators:
            plural, api = generators.BY_KIND[kind].plural, generators.API_VERSION
            self._stores += self._streams(plural, cluster.namespaces, _LONGEST_STREAM, api)
        self._namespaces = Stream(
            self._connect,
            namespaces.PATH,
            lambda raw: str(raw["metadata"]["name"]),
            lambda *_: self._of_namespace(ALL),
            lambda name, _: self._of_namespace(name),
            _LONGEST_STREAM,
            listing,
            refused_rest=10 * settings.SYNC_INTERVAL,
        )

    def _of_namespace(self, name: str) -> None:
        self.news.namespaces.add(name)
        self._on_news()

    def _streams(
        self, plural: str, scope: Iterable[str], longest: float, api_version: str = ""
    ) -> list[Stream[tuple[Name, Summary]]]:
        of_stores = plural != "externalsecrets"
        reduce = partial(summarise, installation=self.cluster.installation)
        streams = []
        prefix = "/apis/" + (api_version or f"{ESO_GROUP}/{self.cluster.api_version}")
        for path in scoped_paths(prefix, plural, list(scope)):
            self._caches.append(cache := Cache(self.news, of_stores=of_stores))
            streams.append(
                Stream(
                    self._connect,
                    path,
                    summarise_store if of_stores else reduce,
                    partial(self._listed, cache),
                    partial(self._changed, cache),
                    longest,
                    self._listing,
                    refused_rest=10 * settings.SYNC_INTERVAL,
                )
            )
        return streams

    async def _connect(self) -> KubeClient:
        return (await in_database(address_of_watched, self.cluster)).connect()

    def _listed(
        self, cache: Cache, items: Iterable[tuple[Name, Summary]], kube: KubeClient
    ) -> None:
        self._skew = kube.server_time.timestamp() - time.time()
        cache.replace(items)
        self._on_news()

    def _changed(self, cache: Cache, item: tuple[Name, Summary], is_gone: bool) -> None:
        cache.update(item, is_gone)
        if self.news.names or self.news.of_stores:
            self._on_news()

    async def run(self) -> None:
        if len(self.cluster.namespaces) > MOST_NAMESPACES:
            self._objects[0].state = "down"
            await asyncio.Future()
        async with asyncio.TaskGroup() as group:
            for stream in (*self._objects, *self._stores):
                group.create_task(stream.follow())
            group.create_task(self._namespaces.follow())

    @property
    def is_live(self) -> bool | None:
        """None while it starts. Stores that no pass can list need no watch either."""
        states = {stream.state for stream in self._objects}
        states.update(stream.state for stream in self._stores if stream.state != "blind")
        return False if states & {"down", "blind"} else None if "starting" in states else True

    @property
    def sees_namespaces(self) -> bool:
        """A role that lacks the verb costs only this, and no other watch."""
        return self._namespaces.state == "open"

    @property
    def heard_at(self) -> float:
        return min(stream.heard_at for stream in self._objects)

    def find_overdue(self) -> None:
        for cache in self._caches:
            cache.find_overdue(time.time() + self._skew)
