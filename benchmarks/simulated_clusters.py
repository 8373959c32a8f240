"""A light simulation of many API servers, each with an operator. It is not Kubernetes.

It serves only what workers call, checks nothing, and syncs every object at once. Each object is
then refreshed once an hour. Cluster NAME is at https://127.0.0.1:PORT/NAME.
"""

import asyncio
import itertools
import json
import resource
import ssl
import sys
import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

GROUP = "/{cluster}/apis/external-secrets.io/v1"
OBJECT = GROUP + "/namespaces/{namespace}/externalsecrets/{name}"
STORE = {
    "kind": "ClusterSecretStore",
    "metadata": {"name": "vault", "uid": "store", "resourceVersion": "1"},
    "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Valid"}]},
}
_versions = itertools.count(2)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _fields_of(value: object) -> dict:
    return {f"f:{k}": _fields_of(v) for k, v in value.items()} if isinstance(value, dict) else {}


class Cluster:
    def __init__(self) -> None:
        self.objects: dict[tuple[str, str], str] = {}
        self.history: deque[tuple[int, bytes]] = deque()
        self.forgotten = self.version = 1
        self.watchers: set[asyncio.Queue[bytes]] = set()

    def tell(self, kind: str, obj: dict) -> str:
        self.version, metadata = next(_versions), obj["metadata"]
        metadata["resourceVersion"] = str(self.version)
        key, text = (metadata["namespace"], metadata["name"]), json.dumps(obj)
        self.objects[key] = text
        if kind == "DELETED":
            del self.objects[key]
        line = f'{{"type": "{kind}", "object": {text}}}\n'.encode()
        self.history.append((self.version, line))
        if len(self.history) > 100:
            self.forgotten = self.history.popleft()[0]
        for watcher in self.watchers:
            watcher.put_nowait(line)
        return text

    def sync(self, obj: dict) -> None:
        ready = {"type": "Ready", "status": "True", "reason": "SecretSynced", "message": "synced"}
        obj["status"] = {
            "conditions": [ready | {"lastTransitionTime": obj["metadata"]["creationTimestamp"]}],
            "refreshTime": _now(),
            "syncedResourceVersion": f"{obj['metadata']['generation']}-{'0' * 56}",
        }
        self.tell("MODIFIED", obj)


CLUSTERS: dict[str, Cluster] = defaultdict(Cluster)


def _find(request: web.Request) -> tuple[Cluster, str | None]:
    cluster, where = CLUSTERS[request.match_info["cluster"]], request.match_info
    return cluster, cluster.objects.get((where["namespace"], where["name"]))


def _json(text: str) -> web.Response:
    return web.Response(text=text, content_type="application/json")


async def get(request: web.Request) -> web.Response:
    if text := _find(request)[1]:
        return _json(text)
    return web.json_response({"details": {"name": request.match_info["name"]}}, status=404)


async def apply(request: web.Request) -> web.Response:
    (cluster, text), obj = _find(request), json.loads(await request.read())
    before = json.loads(text)["metadata"] if text else {"uid": str(uuid.uuid4()), "generation": 0}
    manager = {"manager": "secret-portal", "time": _now(), "fieldsV1": _fields_of(obj)}
    obj["metadata"] |= {
        "uid": before["uid"],
        "generation": before["generation"] + 1,
        "creationTimestamp": before.get("creationTimestamp", _now()),
        "managedFields": [manager],
    }
    answer = cluster.tell("MODIFIED" if text else "ADDED", obj)
    cluster.sync(obj)
    return _json(answer)


async def delete(request: web.Request) -> web.Response:
    cluster, text = _find(request)
    return _json(cluster.tell("DELETED", json.loads(text))) if text else await get(request)


def _namespaces(request: web.Request) -> dict[str, dict]:
    cluster = request.match_info["cluster"]
    names = ("kube-system", *(f"namespace-{number}" for number in range(50)))
    return {name: {"metadata": {"name": name, "uid": f"{cluster}/{name}"}} for name in names}


async def collection(request: web.Request) -> web.StreamResponse:
    plural, query = request.match_info["plural"], request.query
    cluster = CLUSTERS[request.match_info["cluster"]] if plural == "externalsecrets" else Cluster()
    if "watch" in query:
        return await _watch(request, cluster)
    # The only selector that workers send is for others' objects, and there are none.
    items = [] if "labelSelector" in query else list(cluster.objects.values())
    items += [json.dumps(STORE)] if plural == "clustersecretstores" else []
    items += map(json.dumps, _namespaces(request).values()) if plural == "namespaces" else []
    start = int(query.get("continue") or 0)
    end = start + (int(query.get("limit", 0)) or len(items))
    metadata = {"resourceVersion": str(cluster.version), "continue": str(end) * (end < len(items))}
    return _json(f'{{"metadata": {json.dumps(metadata)}, "items": [{",".join(items[start:end])}]}}')


async def _watch(request: web.Request, cluster: Cluster) -> web.StreamResponse:
    since, lines = int(request.query["resourceVersion"]), asyncio.Queue[bytes]()
    if since < cluster.forgotten:
        return web.json_response({}, status=410)
    for line in (line for version, line in cluster.history if version > since):
        lines.put_nowait(line)
    cluster.watchers.add(lines)
    response = web.StreamResponse()
    try:
        await response.prepare(request)
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while True:
                    await response.write(await lines.get())
    finally:
        cluster.watchers.discard(lines)
    return response


async def _refresh_hourly() -> None:
    while True:
        await asyncio.sleep(1)
        for cluster in list(CLUSTERS.values()):
            second = int(time.time()) % 3600
            for key in [
                key for key in cluster.objects if hash((id(cluster), key)) % 3600 == second
            ]:
                cluster.sync(json.loads(cluster.objects[key]))


async def other(request: web.Request) -> web.Response:
    rest = request.match_info["rest"]
    known = {
        "version": {"gitVersion": "simulated"},
        "api/v1/namespaces/kube-system": _namespaces(request)["kube-system"],
        "apis/external-secrets.io/v1": {"resources": [{"name": "externalsecrets"}]},
    }
    return web.json_response(known.get(rest, {}), status=200 if rest in known else 403)


async def serve(port: int, certificate: str) -> None:
    app = web.Application()
    app.add_routes(
        [
            web.get(OBJECT, get),
            web.patch(OBJECT, apply),
            web.delete(OBJECT, delete),
            web.get(GROUP + "/{plural}", collection),
            web.get(GROUP + "/namespaces/{namespace}/{plural}", collection),
            web.get("/{cluster}/api/v1/{plural:namespaces}", collection),
            web.route("*", "/{cluster}/{rest:.*}", other),
        ]
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    await (runner := web.AppRunner(app, access_log=None, handler_cancellation=True)).setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls, backlog=2048).start()
    await _refresh_hourly()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(serve(int(sys.argv[1]), sys.argv[2]))
