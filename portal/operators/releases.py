"""The Helm releases that a profile stands for."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from portal.documents.canonical import Json
from portal.operators.profile import ESO, RELOADER, OperatorProfileDocument
from portal.operators.values import ESO_VERSION, eso_values, reloader_values

ESO_REPOSITORY = "https://charts.external-secrets.io"
RELOADER_REPOSITORY = "https://stakater.github.io/stakater-charts"
RELOADER_VERSION = "2.2.16"
MESH_LABEL = ("istio-injection", "enabled")

_PLAINLY_TEXT = re.compile(r"(?![yYnN]$)[A-Za-z/][-A-Za-z0-9_./]*")


class _HelmDumper(yaml.SafeDumper):
    """Helm takes `y` and `1e3` for a boolean and a number, and PyYAML would not quote them."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _HelmDumper, value: str) -> yaml.Node:
    style = None if _PLAINLY_TEXT.fullmatch(value) else '"'
    return dumper.represent_scalar(dumper.DEFAULT_SCALAR_TAG, value, style)


_HelmDumper.add_representer(str, _text)


@dataclass(frozen=True, slots=True, kw_only=True)
class Release:
    chart: str
    name: str
    namespace: str
    repository: str
    version: str
    values: Json

    @property
    def values_file(self) -> str:
        return f"{self.chart}.yaml"

    @property
    def values_yaml(self) -> str:
        """ASCII, with each value on one line, so that it can stand inside another file."""
        return yaml.dump(self.values, Dumper=_HelmDumper, width=1_000_000)


def releases_of(profile: OperatorProfileDocument) -> list[Release]:
    spec = profile.spec
    eso = Release(
        chart=ESO,
        name=profile.release_name,
        namespace=spec.namespace,
        repository=(spec.chart.repository or ESO_REPOSITORY).rstrip("/"),
        version=spec.chart.version or ESO_VERSION,
        values=eso_values(spec),
    )
    if not spec.reloader.enabled:
        return [eso]
    reloader = Release(
        chart=RELOADER,
        name=profile.reloader_release_name,
        namespace=spec.namespace,
        repository=(spec.reloader.chart.repository or RELOADER_REPOSITORY).rstrip("/"),
        version=spec.reloader.chart.version or RELOADER_VERSION,
        values=reloader_values(spec),
    )
    return [eso, reloader]
