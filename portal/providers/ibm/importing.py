"""IBM stores and keys, as other tools spell them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from portal.convert.properties import from_lodash
from portal.documents.canonical import Json
from portal.documents.problems import Violation
from portal.providers.importing import ImportRules, is_true, server_of

if TYPE_CHECKING:
    from portal.convert.drafts import Draft
    from portal.convert.target import Target


class IbmImports(ImportRules):
    eso_name = "ibm"
    kes_types = ("ibmcloudSecretsManager",)
    kes_extract_refusal = "ESO gives other keys. List them in data."

    def store_address(self, settings: Json) -> Json:
        return {"server": server_of(settings.get("serviceUrl"))}

    def connection(self, address: Json) -> Json | None:
        return {"serviceUrl": address.get("server")}

    def uses_operator_identity(self, settings: Json, auth: Json) -> bool:
        return "containerAuth" in auth

    def kes_key(self, draft: Draft, path: str, entry: Json, spec: Json, target: Target) -> Any:
        if is_true(spec.get("keyByName")):
            message = "ESO finds a name only within its group, which KES does not record."
            draft.refuse("spec.keyByName", "needs-group", f"{message} Use the secret's id.")
        return f"{entry.get('secretType')}/{entry['key']}"

    def kes_property(self, name: str, entry: Json) -> str:
        match entry.get("secretType"), name.partition("."):
            case "arbitrary", ("payload", "", _):
                return ""
            case "kv", ("payload", ".", rest):
                return from_lodash(rest)
            case "username_password" | "imported_cert" | "public_cert", (field, "", _) if field:
                return field
        raise Violation("different-value", "For this type and property, ESO writes another value.")
