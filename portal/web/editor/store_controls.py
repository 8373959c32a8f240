"""The controls of a backend's store, which is either an existing one or managed."""

from functools import partial

from portal.documents.canonical import Json
from portal.providers import PROVIDERS
from portal.providers.base import FormField
from portal.web.editor.controls import CHOICE, SWITCH, Condition, Control, put, value_at
from portal.web.editor.provider_controls import controls_of

_KINDS = ("ClusterSecretStore", "SecretStore")


def _store_path(control: Control) -> str:
    return f"{control.path.partition('store.')[0]}store"


def _store_of(prefix: str) -> str:
    return f"{prefix}.store".removeprefix(".")


def _is_managed(prefix: str, data: Json) -> bool:
    return value_at(data, f"{_store_of(prefix)}.managed") is not None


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
    store = _store_of(prefix)
    existing = Condition(
        lambda data: not _is_managed(prefix, data),
        'This is for an existing store. Turn off "Managed by the portal", or reset this field.',
    )
    return [
        _ManagedSwitch(f"{store}.managed", "Managed by the portal", SWITCH),
        Control(f"{store}.existing.kind", "Store kind", CHOICE, _KINDS, blank, only_if=existing),
        Control(f"{store}.existing.name", "Store name", only_if=existing),
    ]


def managed_controls(prefix: str) -> list[Control]:
    fields = [FormField("controllerClass", "Controller class", blank="Any operator")]
    fields += (field for provider in PROVIDERS.values() for field in provider.store_fields)
    return controls_of(f"{_store_of(prefix)}.managed", fields, _managed(prefix))
