"""AWS stores and keys, as other tools spell them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from portal.convert.properties import from_steps
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.providers.aws.arns import is_arn
from portal.providers.importing import ImportRules

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
    from portal.convert.stores import StoreFacts
    from portal.convert.target import Target

_ACCOUNT = re.compile(r"arn:[-a-z]+:iam::([0-9]{12}):")


def _last(roles: object) -> object:
    return roles[-1] if isinstance(roles, list) and roles else None


class _AwsImports(ImportRules):
    eso_name = "aws"
    vals_settings = ("region", "role_arn", "profile")

    def store_address(self, settings: Json) -> Json:
        account = _ACCOUNT.match(
            str(settings.get("role") or _last(settings.get("additionalRoles")))
        )
        address = {name: settings.get(name) for name in ("region", "prefix")}
        return address | {"account": account and account[1]}

    def connection(self, address: Json) -> Json | None:
        """Through a prefix, a key is no name in the account."""
        block = {name: address.get(name) for name in ("region", "account")}
        return block if all(block.values()) and not address.get("prefix") else None

    def resolve_eso_keys(
        self, draft: Draft, store: StoreFacts, target: Target, *, is_own: bool
    ) -> None:
        if is_own or not (prefix := str(store.settings.get("prefix") or "")):
            return
        for path in draft.finds():
            message = "This store has a prefix, which a find applies only in part. Name each key."
            draft.refuse(path, "store-not-supported", message)
        for path, reference in draft.references():
            if is_arn(reference["key"]):
                message = "ESO puts this store's prefix before an ARN too, and then finds nothing."
                draft.refuse(f"{path}.key", "store-not-supported", message)
            reference["key"] = prefix + reference["key"]
        message = (
            "The store's prefix is now a part of each key. The backend's store must have none."
        )
        draft.note("spec.secretStoreRef", "store-setting", message)

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        return not auth


class SecretsManagerImports(_AwsImports):
    kes_types = ("secretsManager", "secretManager")
    kes_version_fields = {"versionId": "uuid/", "versionStage": ""}
    kes_binary_note = "This decodes base64 text. For a SecretBinary, remove decodingStrategy."
    vals_scheme, vals_options = "awssecrets", ("version_stage", "version_id")

    def is_store(self, name: str, settings: Json) -> bool:
        return name == self.eso_name and settings.get("service") in (None, "SecretsManager")

    def vals_reference(self, path: str, steps: list[str], options: dict[str, str]) -> Json:
        version_id = options.pop("version_id", "")
        version = f"uuid/{version_id}" if version_id else options.pop("version_stage", "")
        return {"key": path, "property": from_steps(steps), "version": version}


class ParameterStoreImports(_AwsImports):
    kes_types, kes_has_paths = ("systemManager",), True
    vals_scheme, vals_options = "awsssm", ("version", "mode", "recursive")

    def is_store(self, name: str, settings: Json) -> bool:
        return name == self.eso_name and settings.get("service") == "ParameterStore"

    def vals_reference(self, path: str, steps: list[str], options: dict[str, str]) -> Json:
        key = "/" + path.removeprefix("/")
        if not steps or options.get("mode") == "singleparam":
            options.pop("mode", "")
            return {
                "key": key,
                "property": from_steps(steps),
                "version": options.pop("version", ""),
            }
        if options.pop("recursive", "") != "true" and len(steps) > 1:
            raise Violation(
                "invalid-value", "vals finds a deeper parameter only with recursive=true."
            )
        return {"key": "/".join([key.removesuffix("/"), *steps])}
