"""The controls of a backend's store, which is either an existing one or managed."""

from portal.manifests.canonical import Json
from portal.web.editor.controls import CHOICE, LABELS, SWITCH, Control, expect, put, value_at

_KINDS = ("ClusterSecretStore", "SecretStore")


def _store_path(control: Control) -> str:
    return f"{control.path.partition('.store.')[0]}.store"


def _store_of(control: Control, data: Json) -> Json:
    store: Json = expect(value_at(data, _store_path(control)) or {}, dict)
    return store


class _ManagedSwitch(Control):
    """`managed: {}` means something, where any other empty field is dropped."""

    def show(self, data: Json) -> str:
        return "" if _store_of(self, data).get("managed") is None else "on"

    def read(self, data: Json, typed: str | None) -> None:
        if bool(typed) != bool(self.show(data)):
            put(data, _store_path(self), {"managed": {}} if typed else None)


class _OfOneSide(Control):
    """Counts only while the switch is on its side."""

    def read(self, data: Json, typed: str | None) -> None:
        is_managed = _store_of(self, data).get("managed") is not None
        if is_managed == (".store.managed." in self.path):
            Control.read(self, data, typed)
        if is_managed and not _store_of(self, data):
            put(data, _store_path(self), {"managed": {}})


def store_choice(prefix: str, blank: str = "") -> list[Control]:
    return [
        _ManagedSwitch(f"{prefix}.store.managed", "Managed by the portal", SWITCH),
        _OfOneSide(f"{prefix}.store.existing.kind", "Store kind", CHOICE, _KINDS, blank),
        _OfOneSide(f"{prefix}.store.existing.name", "Store name"),
    ]


def managed_basics(prefix: str) -> list[Control]:
    managed = f"{prefix}.store.managed"
    return [
        _OfOneSide(f"{managed}.controllerClass", "Controller class", blank="Any operator"),
        _OfOneSide(f"{managed}.authMount", "Vault log-in mount", blank="kubernetes"),
    ]


def managed_details(prefix: str) -> list[Control]:
    managed = f"{prefix}.store.managed"
    return [
        _OfOneSide(f"{managed}.audience", "Vault token audience"),
        _OfOneSide(f"{managed}.operatorRole", "Operator's IAM role", blank="arn:aws:iam::..."),
        _OfOneSide(f"{managed}.oidcIssuers", "OIDC issuers", LABELS, blank="cluster=https://..."),
        _OfOneSide(f"{managed}.iamEndpoint", "IBM IAM endpoint for clusters"),
    ]
