"""Vault keys as other tools spell them, cut down to the path below the mount."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from portal.convert.properties import from_steps
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.documents.screening import quotable
from portal.providers.importing import NOT_SHOWN, ImportRules, server_of

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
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
        return mount or None, "v1" if settings.get("version") == "v1" else "v2", ""

    def store_address(self, settings: Json) -> Json:
        mount, version, refusal = self.store_mount(settings)
        return {
            "server": server_of(settings.get("server")),
            "namespace": str(settings.get("namespace") or "").strip("/"),
            "mount": NOT_SHOWN if refusal else mount,
            "version": version,
        }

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
