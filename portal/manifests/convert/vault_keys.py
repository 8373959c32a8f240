"""Vault keys as other tools spell them, cut down to the path below the mount."""

from portal.manifests.convert.drafts import Draft
from portal.manifests.convert.target import Target


def shorten_eso_keys(draft: Draft, target: Target, *, key_has_mount: bool = False) -> None:
    """`key_has_mount` is for a store that has no path, so that each key picks its own."""
    provider = draft.provider or target.provider
    mount = draft.mount or target.mount
    for path, reference in draft.references():
        key, field = reference["key"], f"{path}.key"
        looks_full = key.split("/")[1:2] == ["data"]
        if provider is None and looks_full:
            message = "This key is kept whole. If it starts with a Vault mount, give --mount."
            draft.note(field, "key-kept", message)
        elif provider != "vault":
            continue
        elif key_has_mount:
            infix = "/data/" in key and target.kv_version != "v1"
            reference["key"] = below_mount(draft, field, key, target, infix=infix)
        elif reference.get("metadataPolicy") == "Fetch":  # For metadata, ESO strips nothing.
            reference["key"] = key.removeprefix("/")
        elif mount and key.startswith(f"{mount}/"):
            rest = key.removeprefix(f"{mount}/")
            reference["key"] = rest if target.kv_version == "v1" else rest.removeprefix("data/")
        elif looks_full and not mount and not key.startswith("/"):
            reference["key"] = below_mount(draft, field, key, target, infix=True)
        else:
            reference["key"] = key.removeprefix("/")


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
