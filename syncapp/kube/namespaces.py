"""A cluster's namespaces. Their annotations are dropped as they arrive."""

import asyncio
from collections.abc import Iterable
from http import HTTPStatus
from typing import NamedTuple

from portal.documents.canonical import Json
from portal.documents.screening import credential_in_new
from syncapp.kube.client import CONNECTIONS, KubeClient

PATH = "/api/v1/namespaces"


class ObservedNamespace(NamedTuple):
    name: str
    uid: str
    labels: dict[str, str]
    is_terminating: bool


def read_namespace(raw: Json) -> ObservedNamespace:
    metadata = raw["metadata"]
    labels = {k: v for k, v in (metadata.get("labels") or {}).items() if not credential_in_new(v)}
    return ObservedNamespace(
        metadata["name"], metadata["uid"], labels, "deletionTimestamp" in metadata
    )


async def list_namespaces(kube: KubeClient) -> list[ObservedNamespace]:
    return await kube.list_all(PATH, read_namespace)


async def get_namespaces(
    kube: KubeClient, names: Iterable[str]
) -> dict[str, ObservedNamespace | None]:
    """None is for one that the API server says does not exist. One that it hides is left out."""
    found: dict[str, ObservedNamespace | None] = {}
    turns = asyncio.Semaphore(CONNECTIONS)

    async def get(name: str) -> None:
        async with turns:
            reply = await kube.request("GET", f"{PATH}/{name}")
        is_named = (reply.body.get("details") or {}).get("name") == name
        if reply.status == HTTPStatus.NOT_FOUND and is_named:
            found[name] = None
        elif reply.status != HTTPStatus.FORBIDDEN:
            found[name] = read_namespace(reply.require())

    for outcome in await asyncio.gather(*map(get, names), return_exceptions=True):
        if outcome:
            raise outcome
    return found
