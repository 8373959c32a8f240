"""Turns an ExternalSecret's `data` and `dataFrom` into Secret keys and values."""

import base64
import functools
import json
import re
from collections.abc import Callable
from typing import Any

from portal.documents.canonical import Json
from syncapp.sandbox.standin.errors import KeyMissing, SyncError, Unsupported
from syncapp.sandbox.standin.events import EventRecorder
from syncapp.sandbox.standin.formats import compact_json
from syncapp.sandbox.standin.generators import generate
from syncapp.sandbox.standin.stores import Stores
from syncapp.sandbox.standin.templates import render
from syncapp.sandbox.standin.vault_reader import VaultReader

Data = dict[str, bytes]

_ILLEGAL_IN_KEY = re.compile(r"[^-.\w]")  # ESO lets any letter through, unlike Kubernetes.


def store_ref(spec: Json, entry: Json) -> Json:
    return dict(entry.get("sourceRef", {}).get("storeRef") or spec.get("secretStoreRef", {}))


def fetch(external_secret: Json, stores: Stores, events: EventRecorder) -> Data:
    """Later entries win: `dataFrom` in order, then `data`. One failure fails them all."""
    spec = external_secret["spec"]
    namespace = external_secret["metadata"]["namespace"]

    @functools.cache
    def open_store(**ref: str) -> VaultReader:
        return stores.open(ref, namespace)

    def attempt(
        read: Callable[[VaultReader, Json], Data], entry: Json, index: int, key: str, place: str
    ) -> Data:
        try:
            return read(open_store(**store_ref(spec, entry)), entry)
        except SyncError as error:
            if not isinstance(error, KeyMissing) or spec["target"]["deletionPolicy"] == "Retain":
                raise SyncError(f"error processing {place}, err: {error}") from None
        # ESO says dataFrom here even for an entry of data.
        note = f"secret does not exist at provider using spec.dataFrom[{index}] (key={key})"
        events.record(external_secret, "Normal", "MissingProviderSecret", note)
        return {}

    data: Data = {}
    for index, entry in enumerate(spec.get("dataFrom", [])):
        if generator := entry.get("sourceRef", {}).get("generatorRef"):
            try:
                data |= _rewritten(generate(stores.api, generator, namespace), entry)
            except SyncError as error:
                place = f"spec.dataFrom[{index}].sourceRef.generatorRef"
                raise SyncError(f"error processing {place}, err: {error}") from None
            continue
        key = entry.get("extract", {}).get("key", "")
        source = "find" if "find" in entry else "extract"
        data |= attempt(_read_all, entry, index, key, f"spec.dataFrom[{index}].{source}")
    for index, entry in enumerate(spec.get("data", [])):
        key = entry["remoteRef"]["key"]
        data |= attempt(_read_one, entry, index, key, f"spec.data[{index}] (key: {key})")
    return data


def _rewritten(data: Data, entry: Json) -> Data:
    for rewrite in entry.get("rewrite", ()):
        if "transform" not in rewrite:
            raise Unsupported("a generator's keys can be rewritten only by transform")
        template = rewrite["transform"]["template"]
        data = {
            render("transform", template, {"value": key.encode()}).decode(): value
            for key, value in data.items()
        }
    return data


def _read_one(reader: VaultReader, entry: Json) -> Data:
    ref = entry["remoteRef"]
    return {entry["secretKey"]: _decoded(_read(reader, ref), ref)}


def _read_all(reader: VaultReader, entry: Json) -> Data:
    if "extract" not in entry or entry.get("rewrite"):
        raise Unsupported("dataFrom works only with extract, and without rewrite")
    ref = entry["extract"]
    value = _read(reader, ref)
    try:
        fields = json.loads(value)
    except ValueError:
        first = value[:1].decode(errors="replace")
        raise SyncError(f"invalid character '{first}' looking for beginning of value") from None
    if not isinstance(fields, dict):
        raise SyncError("the value to extract is not a JSON object")

    def legal(character: re.Match[str]) -> str:
        unicode = ref.get("conversionStrategy") == "Unicode"
        return f"_U{ord(character[0]):04x}_" if unicode else "_"

    data: Data = {}
    for field, content in fields.items():
        if (name := _ILLEGAL_IN_KEY.sub(legal, field)) in data:
            raise SyncError(
                "error applying conversion strategy  to keys: "
                f"secret name collision during conversion: {name}"
            )
        data[name] = _decoded(_as_bytes(content), ref, f"failure decoding key {name}: ")
    return data


def _read(reader: VaultReader, ref: Json) -> bytes:
    if ref.get("metadataPolicy") == "Fetch":
        raise Unsupported("metadataPolicy Fetch is not implemented")
    value: Any = reader.read(ref["key"], ref.get("version"))
    if wanted := ref.get("property"):
        # A field with dots in its name comes before a path through nested objects.
        for step in [wanted] if wanted in value else wanted.split("."):
            if not isinstance(value, dict) or step not in value:
                raise SyncError(f'cannot find secret data for key: "{wanted}"')
            value = value[step]
    return _as_bytes(value)


def _as_bytes(value: object) -> bytes:
    if value is None:
        return b""
    return (value if isinstance(value, str) else compact_json(value)).encode()


def _decoded(value: bytes, ref: Json, where: str = "") -> bytes:
    strategy = ref.get("decodingStrategy", "None")
    if strategy == "None":
        return value
    unwrapped = value.translate(None, b"\r\n")
    try:
        altchars = None if strategy == "Base64" else b"-_"
        return base64.b64decode(unwrapped, altchars, validate=True)
    except ValueError:
        if strategy == "Auto":
            return value
        valid = re.match(rb"[-\w]*" if altchars else rb"[+/A-Za-z0-9]*", unwrapped)
        raise SyncError(
            f"error applying decoding strategy {strategy} to data: {where}"
            f"illegal base64 data at input byte {valid.end() if valid else 0}"
        ) from None
