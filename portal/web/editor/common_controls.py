"""Controls that several of the platform's forms have."""

from portal.actors import Actor
from portal.fleet.queries import environments_for
from portal.web.editor.controls import (
    CHOICE,
    PROSE,
    Control,
)

DESCRIPTION = Control("spec.description", "Description", PROSE)


def environment_choice(actor: Actor, path: str) -> Control:
    names = list(environments_for(actor).values_list("name", flat=True))
    return Control(path, "Environment", CHOICE, names)
