"""The controls of a backend's store, which is either an existing one or managed."""

from functools import partial

from portal.manifests.canonical import Json
from portal.web.editor.controls import CHOICE, LABELS, SWITCH, Condition, Control, put, value_at

_KINDS = ("ClusterSecretStore", "SecretStore")


def _store_path(control: Control) -> str:
    return f"{control.path.partition('.store.')[0]}.store"


def _is_managed(prefix: str, data: Json) -> bool:
    return value_at(data, f"{prefix}.store.managed") is not None


class _ManagedSwitch(Control):
    """`managed: {}` means something, where any other empty field is dropped."""

    def show(self, data: Json) -> str:
        return "" if value_at(data, self.path) is None else "on"

    def read(self, data: Json, typed: str | None) -> None:
        if bool(typed) != bool(self.show(data)):
            put(data, _store_path(self), {"managed": {}} if typed else None)


class _OfManagedStore(Control):
    """Emptying the last of these leaves the store managed."""

    def read(self, data: Json, typed: str | None) -> None:
        Control.read(self, data, typed)
        if not value_at(data, _store_path(self)):
            put(data, _store_path(self), {"managed": {}})


def _managed(prefix: str) -> partial[_OfManagedStore]:
    advice = 'This is for a managed store. Turn on "Managed by the portal", or empty this field.'
    return partial(_OfManagedStore, only_if=Condition(partial(_is_managed, prefix), advice))


def store_choice(prefix: str, blank: str = "") -> list[Control]:
    store = f"{prefix}.store"
    existing = Condition(
        lambda data: not _is_managed(prefix, data),
        'This is for an existing store. Turn off "Managed by the portal", or reset this field.',
    )
    return [
        _ManagedSwitch(f"{store}.managed", "Managed by the portal", SWITCH),
        Control(f"{store}.existing.kind", "Store kind", CHOICE, _KINDS, blank, only_if=existing),
        Control(f"{store}.existing.name", "Store name", only_if=existing),
    ]


def managed_basics(prefix: str) -> list[Control]:
    control, managed = _managed(prefix), f"{prefix}.store.managed"
    return [
        control(f"{managed}.controllerClass", "Controller class", blank="Any operator"),
        control(f"{managed}.authMount", "Vault log-in mount", blank="kubernetes"),
    ]


def managed_details(prefix: str) -> list[Control]:
    control, managed = _managed(prefix), f"{prefix}.store.managed"
    return [
        control(f"{managed}.audience", "Vault token audience"),
        control(f"{managed}.operatorRole", "Operator's IAM role", example="arn:aws:iam::..."),
        control(f"{managed}.oidcIssuers", "OIDC issuers", LABELS, example="cluster=https://..."),
        control(f"{managed}.iamEndpoint", "IBM IAM endpoint for clusters"),
    ]
