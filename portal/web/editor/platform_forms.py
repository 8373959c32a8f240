"""The form of each of the platform's kinds."""

from collections.abc import Callable

from portal.actors import Actor
from portal.web.editor.administration_form import administration_sections
from portal.web.editor.backend_form import backend_sections
from portal.web.editor.cluster_form import cluster_sections
from portal.web.editor.controls import (
    Control,
    Section,
)
from portal.web.editor.environment_form import environment_sections
from portal.web.editor.profile_form import profile_sections
from portal.web.editor.tenant_form import tenant_sections

PLATFORM_SECTIONS: dict[str, Callable[[Actor, Control], list[Section]]] = {
    "Administration": administration_sections,
    "Environment": environment_sections,
    "OperatorProfile": profile_sections,
    "Cluster": cluster_sections,
    "Backend": backend_sections,
    "Tenant": tenant_sections,
}
