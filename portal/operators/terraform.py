"""A profile's releases as one Terraform or OpenTofu file."""

import json
from collections.abc import Sequence
from textwrap import indent

from portal.operators.profile import OperatorProfileDocument
from portal.operators.releases import MESH_LABEL, Release

# With no `terraform` block, the files of several profiles can stand in one module.
_HEADER = "# The operator profile {}. Configure the helm and kubernetes providers beside this file."


def terraform_file(profile: OperatorProfileDocument, releases: Sequence[Release]) -> str:
    name, spec = profile.metadata.name, profile.spec
    label = name.replace("-", "_")
    mesh = "labels = {{\n  {} = {}\n}}".format(*map(_quoted, MESH_LABEL))
    metadata = f"name = {_quoted(spec.namespace)}"
    blocks = [_HEADER.format(name)]
    prerequisite = ""
    if spec.create_namespace:
        prerequisite = f"kubernetes_namespace_v1.operator_{label}"
        body = _block("metadata", f"{metadata}\n\n{mesh}" if spec.service_mesh else metadata)
        blocks.append(_resource(prerequisite, body))
    elif spec.service_mesh:
        prerequisite = f"kubernetes_labels.operator_{label}"
        kind = _arguments(api_version="v1", kind="Namespace")
        blocks.append(_resource(prerequisite, kind, _block("metadata", metadata), mesh))
    for release in releases:
        address = f"helm_release.{release.chart.replace('-', '_')}_{label}"
        order = [f"depends_on = [{prerequisite}]"] if prerequisite else []
        blocks.append(_resource(address, *_release(release), *order))
    return "\n\n".join(blocks) + "\n"


def _release(release: Release) -> list[str]:
    arguments = _arguments(
        name=release.name,
        namespace=release.namespace,
        repository=release.repository,
        chart=release.chart,
        version=release.version,
    )
    values = indent(_literal(release.values_yaml), "  ")
    return [arguments, f"values = [<<-YAML\n{values}YAML\n]"]


def _resource(address: str, *parts: str) -> str:
    return _block('resource "{}" "{}"'.format(*address.split(".")), "\n\n".join(parts))


def _block(head: str, body: str) -> str:
    return f"{head} {{\n{indent(body, '  ')}\n}}"


def _arguments(**values: str) -> str:
    width = max(map(len, values))
    return "\n".join(f"{name:{width}} = {_quoted(value)}" for name, value in values.items())


def _quoted(text: str) -> str:
    return _literal(json.dumps(text))


def _literal(text: str) -> str:
    return text.replace("${", "$${").replace("%{", "%%{")
