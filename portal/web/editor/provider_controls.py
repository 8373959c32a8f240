"""The controls of the fields that each provider declares."""

from collections.abc import Callable, Iterable

from portal.providers import PROVIDERS
from portal.providers.base import FormField, Provider
from portal.web.editor.controls import CHOICE, LABELS, LINE, PROSE, Control, Section

# One for each block: two providers can share one.
WITH_BLOCK = list({p.block: p for p in PROVIDERS.values() if p.block}.values())

_CODECS = {"line": LINE, "prose": PROSE, "labels": LABELS}


def controls_of(
    parent: str, fields: Iterable[FormField], make: Callable[..., Control] = Control
) -> list[Control]:
    """An override's row, whose paths start with `value`, has room only for the main fields."""
    shown = {f.path: f for f in fields if f.in_overrides or not parent.startswith("value.")}
    return [
        make(
            f"{parent}.{f.path}",
            f.label,
            CHOICE if f.choices else _CODECS[f.widget],
            f.choices,
            f.blank,
            f.help,
            example=f.example,
        )
        for f in shown.values()
    ]


def connection_section(provider: Provider) -> Section:
    controls = controls_of(f"spec.{provider.block}", provider.connection_fields)
    is_optional = not provider.missing_block
    return Section(provider.title, controls, help=provider.connection_help, folded=is_optional)
