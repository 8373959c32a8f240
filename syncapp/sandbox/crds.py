"""Chooses the CRDs of an ESO release: ESO's own from `ESO_CRDS`, or else the built-in ones."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import yaml

from portal.documents.canonical import Json
from portal.documents.generators import BY_KIND
from syncapp.sandbox import builtin_crds
from syncapp.sandbox.errors import SandboxError

KINDS = ("ExternalSecret", "SecretStore", "ClusterSecretStore", *BY_KIND)

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def releases() -> list[str]:
    """The releases that can be installed, oldest first, such as `2.9.0`."""
    if not (folder := os.environ.get("ESO_CRDS")):
        return _in_order(builtin_crds.RELEASES)
    names = (re.fullmatch(r"v(\d+\.\d+\.\d+)", file.stem) for file in Path(folder).glob("*.yaml"))
    if not (found := _in_order(name[1] for name in names if name)):
        raise SandboxError(f"ESO_CRDS is {folder}, which holds no file named like v2.9.0.yaml.")
    return found


def resolve_release(release: str | None) -> str:
    """The named release, with or without a leading `v`, or else the newest."""
    known = releases()
    chosen = known[-1] if release is None else release.removeprefix("v")
    if chosen not in known:
        raise SandboxError(f"There are no CRDs for ESO {release}; choose from {', '.join(known)}.")
    return chosen


def load(release: str, *, every_kind: bool = False) -> list[Json]:
    """The definitions of the kinds that the portal uses, or of all that the release has."""
    if not (folder := os.environ.get("ESO_CRDS")):
        return builtin_crds.definitions(release)
    with (Path(folder) / f"v{release}.yaml").open("rb") as file:
        definitions = [
            document
            for document in yaml.load_all(file, _Loader)
            if document
            and document.get("kind") == "CustomResourceDefinition"
            and (every_kind or document["spec"]["names"]["kind"] in KINDS)
        ]
    for definition in definitions:
        # No webhook runs here.
        definition["spec"]["conversion"] = {"strategy": "None"}
    return definitions


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])
