"""All that a cluster's admin needs to install a profile. The portal itself installs nothing."""

import shlex
from collections.abc import Iterator

from portal.operators.profile import OperatorProfileDocument
from portal.operators.releases import MESH_LABEL, Release, releases_of
from portal.operators.terraform import terraform_file

COMMANDS_FILE = "install.sh"
TERRAFORM_FILE = "main.tf"


class InstallKit:
    def __init__(self, profile: OperatorProfileDocument) -> None:
        self.profile = profile
        self.releases = releases_of(profile)

    @property
    def commands(self) -> str:
        """One chain, which stops at a failure whether it is pasted or run as a file."""
        return " &&\n".join([*self._namespace_commands(), *map(_helm, self.releases)]) + "\n"

    @property
    def terraform(self) -> str:
        return terraform_file(self.profile, self.releases)

    @property
    def files(self) -> dict[str, str]:
        values = {release.values_file: release.values_yaml for release in self.releases}
        return values | {COMMANDS_FILE: self.commands, TERRAFORM_FILE: self.terraform}

    def _namespace_commands(self) -> Iterator[str]:
        spec = self.profile.spec
        namespace = shlex.quote(spec.namespace)
        if spec.create_namespace:
            create = f"kubectl create namespace {namespace} --dry-run=client -o yaml"
            yield f"{create} | kubectl apply -f -"
        if spec.service_mesh:
            yield f"kubectl label namespace {namespace} {'='.join(MESH_LABEL)} --overwrite"


def _helm(release: Release) -> str:
    if release.repository.startswith("oci://"):
        source = [f"{release.repository}/{release.chart}"]
    else:
        source = [release.chart, "--repo", release.repository]
    lines = (
        ["helm", "upgrade", "--install", release.name, "--namespace", release.namespace],
        [*source, "--version", release.version],
        ["--values", release.values_file, "--wait"],
    )
    return " \\\n  ".join(map(shlex.join, lines))
