"""What installs an operator profile."""

from portal.api.endpoints import Endpoint, Operation
from portal.api.serializers.operators import OperatorInstallationSerializer
from portal.changes.queries import record_for
from portal.documents.fields import Ref
from portal.operators.installation import InstallKit


class ProfileInstallation(Endpoint):
    @Operation(answer=OperatorInstallationSerializer)
    def get(self, name: str) -> InstallKit:
        """Give a profile's Helm values, install commands and Terraform file."""
        return InstallKit(record_for(self.actor, Ref("OperatorProfile", name)).parsed)
