"""A stream follows a real API server, through a proxy that spoils what a test asks it to."""

import asyncio
import base64
import json
import secrets
import threading
import time
from contextlib import suppress
from functools import partial

import pytest

from portal.processes import wait_until
from syncapp.kube import client, watch
from syncapp.kube.client import KubeClient
from syncapp.kube.watch import Stream
from syncapp.watching.news import Cache, News, summarise
from tests.support.proxy import Proxy, answer

OURS = {"secret-portal/installation": "ours"}


class Followed:
    """One namespace's ExternalSecrets, followed on a thread."""

    def __init__(self, cluster, proxy):
        self.cluster, self.proxy, self.news = cluster, proxy, News()
        self.namespace = f"watched-{secrets.token_hex(4)}"
        cluster.create_namespace(self.namespace)
        self._loop = asyncio.new_event_loop()

    def start(self, longest=60):
        async def connect():
            ca_pem = base64.b64decode(self.proxy.ca_data).decode()
            return KubeClient(self.proxy.server, ca_pem, self.proxy.portal_token)

        def follow():
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._task)

        cache, reduce = Cache(self.news, of_stores=False), partial(summarise, installation="ours")
        on_list, path = lambda items, _: cache.replace(items), self.path()
        self.stream = Stream(
            connect,
            path,
            reduce,
            on_list,
            cache.update,
            longest,
            asyncio.Semaphore(),
            refused_rest=0.5,
        )
        self._task = self._loop.create_task(self.stream.follow())
        self._thread = threading.Thread(target=follow)
        self._thread.start()

    def stop(self):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def path(self, name=""):
        return self.cluster.external_secret_path(self.namespace, name)

    def create(self, name, **metadata):
        return self.cluster.api.create(
            {
                "apiVersion": self.cluster.eso_api_version,
                "kind": "ExternalSecret",
                "metadata": {"name": name, "namespace": self.namespace, "labels": OURS} | metadata,
                "spec": {"target": {"name": name}, "dataFrom": [{"extract": {"key": "a"}}]},
            }
        )

    def becomes(self, state):
        wait_until(lambda: self.stream.state == state, f"the stream to be {state}", 30)

    def hears_of(self, *names):
        wait_until(lambda: {n for _, n in set(self.news.names)} >= {*names}, f"news of {names}", 30)

    def count(self, what):
        return sum(getattr(request, what) for request in self.proxy.requests)

    def spoil_first_watch(self, spoiled):
        self.proxy.fault = lambda r: r.is_watch and self.count("is_watch") == 1 and spoiled(r)


@pytest.fixture(scope="module")
def cluster(sandbox):
    yield sandbox.add_cluster("streams", operator=False, garbage_collector=False)
    sandbox.remove_cluster("streams")


@pytest.fixture
def followed(cluster, monkeypatch):
    monkeypatch.setattr(watch, "_LONGEST_BACKOFF", 0.5)
    with Proxy(cluster) as proxy:
        yield (followed := Followed(cluster, proxy))
        followed.stop()


def line(kind, obj):
    return json.dumps({"type": kind, "object": obj}).encode() + b"\n"


def test_a_stream_that_ends_goes_on_without_a_list_and_is_heard_from(followed):
    followed.start(longest=2)
    followed.becomes("open")
    opened = time.monotonic()
    wait_until(lambda: followed.count("is_watch") >= 2, "a second stream")
    followed.create("db")

    followed.hears_of("db")
    assert (followed.count("lists_objects"), followed.stream.state) == (1, "open")
    assert followed.stream.heard_at > opened


@pytest.mark.parametrize(
    "gone", [answer(410), (200, iter([line("ERROR", {"kind": "Status", "code": 410})]), {})]
)
def test_after_a_410_a_list_shows_what_was_deleted_or_made_again_unseen(followed, gone):
    for name in ("deleted", "again", "untouched"):
        followed.create(name)

    def meanwhile(request):
        for name in ("deleted", "again"):
            followed.cluster.api.delete(followed.path(name))
        followed.create("again")
        return gone

    followed.spoil_first_watch(meanwhile)
    followed.start()

    followed.becomes("open")
    followed.hears_of("deleted", "again")
    assert len(followed.news.names) == followed.count("lists_objects") == 2


def test_a_line_of_a_mebibyte_in_many_chunks_is_one_event(followed):
    big = followed.create("big")
    big["metadata"]["annotations"] = {"padding": "é" * 200_000}
    text = line("MODIFIED", big)
    assert len(text) > 2**20
    chunks = (text[start : start + 9973] for start in range(0, len(text), 9973))
    followed.spoil_first_watch(lambda _: (200, chunks, {}))
    followed.start()

    followed.hears_of("big")
    assert followed.count("lists_objects") == 1


@pytest.mark.parametrize("text", [b'{"type": "ADDED", "obj', b"<html>\n", b"[]\n"])
def test_a_cut_or_senseless_line_loses_no_event(followed, text):
    followed.spoil_first_watch(lambda _: followed.create("db") and (200, iter([text]), {}))
    followed.start()
    followed.hears_of("db")


def test_a_black_hole_is_given_up_and_is_no_sign_of_life(followed, monkeypatch):
    monkeypatch.setattr(client, "_WATCH_GRACE", 0.5)
    noted = []

    def silence(request):
        followed.create("db")
        yield b"\n"
        time.sleep(1.5)
        noted.append(time.monotonic() - followed.stream.heard_at)
        followed.proxy.hang(request)

    followed.spoil_first_watch(lambda request: (200, silence(request), {}))
    followed.start(longest=3)

    followed.hears_of("db")
    assert noted[0] >= 1.4


def test_a_429_is_waited_out_and_the_watch_is_tried_again_before_any_list(followed):
    followed.spoil_first_watch(lambda _: followed.create("db") and answer(429, Retry_After=1))
    followed.start()

    followed.becomes("down")
    followed.hears_of("db")
    followed.becomes("open")
    assert followed.count("lists_objects") == 1


def test_a_stream_that_closes_at_once_is_down_and_proves_nothing(followed):
    followed.proxy.fault = lambda request: request.is_watch and (200, iter([]), {})
    followed.start()

    followed.becomes("down")
    assert followed.stream.heard_at == 0


def test_a_removed_label_is_news_of_an_unmanaged_object_and_a_refresh_is_none(followed):
    followed.create("db")
    status = followed.path("db") + "/status"
    followed.cluster.api.patch(status, {"status": {"refreshTime": "2030-01-01T00:00:00Z"}})
    followed.start()
    followed.becomes("open")

    followed.cluster.api.patch(status, {"status": {"refreshTime": "2030-01-01T01:00:00Z"}})
    followed.create("later")
    followed.hears_of("later")
    assert (len(followed.news.names), followed.news.of_others) == (1, False)

    followed.cluster.api.patch(followed.path("db"), {"metadata": {"labels": None}})
    followed.hears_of("db")
    assert followed.news.of_others


def test_a_server_that_restarts_and_then_loses_the_crd(followed, cluster):
    followed.start()
    followed.becomes("open")
    cluster.stop_api_server()
    followed.becomes("down")
    cluster.start_api_server()
    followed.becomes("open")
    followed.create("db")
    followed.hears_of("db")

    crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    cluster.api.delete(f"{crds}/externalsecrets.external-secrets.io")
    wait_until(lambda: followed.stream.state in ("down", "blind"), "the stream to fail")
    cluster.install_crds()
