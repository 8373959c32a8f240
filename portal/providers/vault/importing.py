"""Vault keys as other tools spell them, cut down to the path below the mount."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from portal.convert.properties import from_steps
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.documents.screening import quotable
from portal.providers.importing import NOT_SHOWN, ImportRules, server_of

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
    from portal.convert.stores import StoreFacts
    from portal.convert.target import Target


class VaultImports(ImportRules):
    eso_name, has_mount = "vault", True
    kes_types = ("vault",)
    vals_scheme, vals_options, vals_field_note = "vault", ("version", "decode"), ""
    vals_settings = (
        *("address", "host", "proto", "namespace", "auth_method", "role_id", "username"),
        *("token_env", "token_file", "password_env", "password_file"),
    )

    def store_mount(self, settings: Json) -> tuple[str | None, str | None, str]:
        mount = str(settings.get("path") or "").strip("/").removesuffix("/data")
        if mount and not quotable(mount):
            return None, None, "The path of this store is not a Vault mount."
        if "x-vault-namespace" in str(settings.get("headers")).lower():
            return None, None, "This store picks its namespace in headers. Set namespace instead."
        return mount or None, "v1" if settings.get("version") == "v1" else "v2", ""

    def store_address(self, settings: Json) -> Json:
        mount, version, refusal = self.store_mount(settings)
        path = str(settings.get("path") or "")
        return {
            "server": server_of(settings.get("server")),
            "namespace": str(settings.get("namespace") or "").strip("/"),
            "mount": NOT_SHOWN if refusal else mount,
            "version": version,
        } | ({"path": path} if path and path != mount and not refusal else {})

    def differences(self, store: Json, backend: Json) -> list[str]:
        """A cluster may know the server by another name, and the keys settle mount and version."""
        return super().differences(store, {"namespace": backend.get("namespace", "")})

    def connection(self, address: Json) -> Json | None:
        names = ("server", "mount", "version", "namespace")
        return None if "path" in address else {n: address[n] for n in names if address.get(n)}

    def resolve_eso_keys(
        self, draft: Draft, store: StoreFacts, target: Target, *, is_own: bool
    ) -> None:
        path, version = store.settings.get("path", ""), store.kv_version
        has_infix = path.rstrip("/").endswith("/data")
        for field in draft.finds() if has_infix or not store.mount else ():
            why = "ends in /data" if has_infix else "is not set"
            message = (
                f"This store's path {why}, so a find matches and writes other names than through "
                "a mount. Name each key, or write the find for a store whose path is the mount."
            )
            draft.refuse(field, "store-not-supported", message)
        for field, reference in draft.references() if is_own and not store.mount else ():
            if reference.get("metadataPolicy") == "Fetch":
                message = "Through a store without a path, a mapping cannot read metadata."
                draft.refuse(f"{field}.metadataPolicy", "store-not-supported", message)
        if path and (is_own or (has_infix and version == "v2")):
            how = (
                "ESO adds /data to it again" if version == "v2" and has_infix else "it is no mount"
            )
            message = f"This store's path is {path}: {how}. Set it to {store.mount}."
            draft.refuse("spec.secretStoreRef", "store-not-supported", message)
        elif path:  # ESO strips the path from a key only as the store spells it.
            for _, reference in draft.references():
                reference["key"] = reference["key"].removeprefix(f"{path}/").removeprefix("/")
        else:
            as_store = replace(target, kv_version=version)
            self.shorten_eso_keys(draft, as_store, key_has_mount=not store.mount)
        if version == "v1" and not is_own and (has_infix or _seems_v2(draft, target)):
            _unwrap(draft, "" if has_infix else "data/")
            version = "v2"
        if target.kv_version not in (None, version):
            message = f"This store reads KV {version}, and the backend is KV {target.kv_version}."
            draft.refuse("spec.secretStoreRef", "other-mount", message)
        elif version == "v1" and target.kv_version is None:
            message = "This store reads KV v1. Check that the backend has that version too."
            draft.note("spec.secretStoreRef", "store-setting", message)

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        log_in = auth.get("kubernetes")
        return isinstance(log_in, dict) and not log_in.keys() & {"serviceAccountRef", "secretRef"}

    def shorten_eso_keys(self, draft: Draft, target: Target, *, key_has_mount: bool) -> None:
        mount = draft.mount or target.mount
        for path, reference in draft.references():
            key, field = reference["key"], f"{path}.key"
            if key_has_mount:
                infix = "/data/" in key and target.kv_version != "v1"
                reference["key"] = below_mount(draft, field, key, target, infix=infix)
            elif reference.get("metadataPolicy") == "Fetch":  # For metadata, ESO strips nothing.
                reference["key"] = key.removeprefix("/")
            elif mount and key.startswith(f"{mount}/"):
                rest = key.removeprefix(f"{mount}/")
                reference["key"] = rest if target.kv_version == "v1" else rest.removeprefix("data/")
            elif key.split("/")[1:2] == ["data"] and not mount and not key.startswith("/"):
                reference["key"] = below_mount(draft, field, key, target, infix=True)
            else:
                reference["key"] = key.removeprefix("/")

    def check_kes(self, draft: Draft, spec: Json, target: Target) -> None:
        version = _kv_version(spec)
        if target.kv_version not in (None, version):
            message = f"This reads KV {version}, and the backend is KV {target.kv_version}."
            draft.refuse("spec.kvVersion", "other-mount", message)
        elif target.kv_version is None and "kvVersion" in spec:
            message = f"This belongs to the backend's store. Check that it has {version} too."
            draft.note("spec.kvVersion", "store-setting", message)

    def kes_key(self, draft: Draft, path: str, entry: Json, spec: Json, target: Target) -> Any:
        is_v2 = _kv_version(spec) == "v2"
        return below_mount(draft, f"{path}.key", entry["key"], target, infix=is_v2)

    def vals_reference(self, path: str, steps: list[str], options: dict[str, str]) -> Json:
        decoding = ""
        if not steps:
            path, _, last = path.rpartition("/")
            steps = [last]
            if options.get("decode") == "base64":
                decoding = options.pop("decode").capitalize()
        if not steps[0] or "/" not in path.strip("/"):
            raise Violation(
                "invalid-value", "Expected a mount, a path and a field: MOUNT/PATH#/FIELD."
            )
        return {
            "key": path,
            "property": from_steps(steps),
            "version": options.pop("version", ""),
            "decodingStrategy": decoding,
        }

    def vals_key(self, draft: Draft, path: str, key: str, target: Target) -> str:
        key = below_mount(draft, path, key, target, infix=False)
        if key.startswith("data/") and target.kv_version != "v1":
            message = "On KV v2 vals adds data/ itself, so this reads MOUNT/data/data/. Is that "
            raise Violation("ambiguous-path", f"{message}meant? If not, take data/ out of it.")
        return key


def _seems_v2(draft: Draft, target: Target) -> bool:
    references = [reference for _, reference in draft.references()]
    if target.kv_version == "v1" or not all(r["key"].startswith("data/") for r in references):
        return False
    fields = (str(reference.get("property")).partition(".")[0] for reference in references)
    return bool(references) and (target.kv_version == "v2" or set(fields) == {"data"})


def _unwrap(draft: Draft, infix: str) -> None:
    """Read as KV v1, a secret of a v2 mount comes inside `data`, beside its `metadata`."""
    for path, reference in draft.references():
        outer, _, inner = str(reference.pop("property", "")).partition(".")
        if outer != "data" or reference.get("metadataPolicy") == "Fetch":
            message = (
                "This store reads a KV v2 mount as v1, which gives the secret inside Vault's own "
                "wrapping. A mapping gets only what is below the property data."
            )
            draft.refuse(f"{path}.property", "store-not-supported", message)
        reference |= {"key": reference["key"].removeprefix(infix), "property": inner or None}
    message = "This store reads a KV v2 mount as v1, so data. is cut off each property."
    draft.note("spec.secretStoreRef", "store-setting", message)


def _kv_version(spec: Json) -> str:
    return "v1" if str(spec.get("kvVersion")) == "1" else "v2"


def below_mount(draft: Draft, field: str, path: str, target: Target, *, infix: bool) -> str:
    """Cut the mount off a path that starts with one. With `infix`, data/ follows the mount."""
    separator = "/data/" if infix else "/"
    path = path.removeprefix("/")
    mount = target.mount or draft.mount or path.partition(separator)[0]
    if not path.startswith(mount + separator):
        known = target.mount or draft.mount
        message = (
            f"This path does not start with {known}{separator}. A mapping reads one Vault mount."
            if known
            else f"Expected the whole path, as in MOUNT{separator}KEY."
        )
        draft.refuse(field, "other-mount", message)
        return path
    draft.mount = mount
    return path.removeprefix(mount + separator)
