"""Registering a cluster, its posture, and what its admin applies there."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from pydantic.alias_generators import to_snake

from portal.api.bodies import read_source
from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Flag, Input, ProposalQuery, Text, match
from portal.api.paging import OffsetQuery
from portal.api.schema import OperationSchema
from portal.api.serializers.changes import ChangeSerializer
from portal.api.serializers.posture import KubernetesListSerializer, PostureSerializer
from portal.changes import proposing
from portal.changes.edits import Proposal
from portal.changes.models import Change
from portal.documents.canonical import Json
from portal.documents.fields import API_VERSION
from portal.documents.kubeconfig import Kubeconfig
from portal.documents.parsing import parse_document
from portal.documents.problems import InvalidDocuments
from portal.fleet.models import Cluster
from portal.operators.registration import CREDENTIAL_KINDS, Registration
from portal.posture import queries
from portal.posture.operations import request_check
from portal.posture.queries import Report
from portal.refusals import Malformed


class Names(Text):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(data).split(",")


class RolesQuery(Input):
    credential = Choice(CREDENTIAL_KINDS, required=False, help_text="How the portal signs in.")
    namespaces = Names(required=False, help_text="Only these, with commas between.")
    posture = Flag(default=True, help_text="Add the permissions that only posture uses.")
    workloads = Flag(default=False, help_text="Add the role that shows who uses each Secret.")
    operator_namespaces = Names(
        source="operatorNamespaces", required=False, help_text="Where it may list Deployments."
    )
    account = Text(required=False, help_text="The ServiceAccount's name.")
    account_namespace = Text(source="accountNamespace", required=False)
    user = Text(required=False, help_text="Whom a certificate or IAM signs in as.")


class ClusterRolesQuery(Input):
    workloads = Flag(default=False, help_text="Add the role that shows who uses each Secret.")


class KubeconfigQuery(ProposalQuery):
    context_name = Text(default="", help_text="Needed if the file has several contexts.")
    environment = Text(required=False, help_text="Needed for a new cluster.")


class PostureQuery(OffsetQuery):
    environment = match("environment__name")


class NewRoles(Endpoint):
    @Operation(query=RolesQuery, answer=KubernetesListSerializer)
    def get(self) -> Json:
        """Give the account and roles to apply before a cluster is registered."""
        queries.require_admin_or_auditor(self.actor)
        try:
            return {"objects": Registration.of(self.query).roles.objects()}
        except InvalidDocuments as error:
            problems = (replace(p, field=to_snake(p.field)) for p in error.problems)
            raise Malformed(problems=problems) from None


class ClusterRoles(Endpoint):
    @Operation(query=ClusterRolesQuery, answer=KubernetesListSerializer)
    def get(self, name: str) -> Json:
        """Give the roles for a registered cluster's present scope."""
        roles = queries.registration_of(self.actor, name).roles
        return {"objects": replace(roles, **self.query).objects()}


class ClusterAdmissionPolicy(Endpoint):
    @Operation(answer=KubernetesListSerializer)
    def get(self, name: str) -> Json:
        """Give the policy that leaves ESO's objects in tenants' namespaces to the portal."""
        return {"objects": queries.admission_policy_for(self.actor, name)}


class KubeconfigSchema(OperationSchema):
    def get_request_serializer(self) -> Any:
        kubeconfig = {"type": "object", "description": "A kubeconfig of at most 1 MiB."}
        return dict.fromkeys(("application/yaml", "application/json"), kubeconfig)


class ClusterKubeconfig(Endpoint):
    schema = KubeconfigSchema()

    @Operation(action="change.propose", query=KubeconfigQuery, body=None, answer=ChangeSerializer)
    def post(self, name: str) -> Change:
        """Register a cluster from the kubeconfig in the body, or replace just its connection."""
        return proposing.propose(
            self.actor,
            lambda: self._proposal(name),
            reason=self.query["reason"],
            ticket=self.query["ticket"],
            dry_run=self.query["dry_run"],
        )

    def _proposal(self, name: str) -> Proposal:
        self.actor.require_platform_admin()
        stored = Cluster.objects.live().filter(name=name).first()
        blank = {"apiVersion": API_VERSION, "kind": "Cluster", "metadata": {"name": name}}
        document: Json = stored.document if stored else blank
        spec = document.get("spec", {}) | {
            "connection": Kubeconfig(read_source(self.request)).connection(
                self.query["context_name"]
            )
        }
        spec["environment"] = self.query.get("environment", spec.get("environment"))
        return Proposal(
            [parse_document(document | {"spec": spec})],
            secret=self.query.get("secret", ""),
            base_revision=stored.revision if stored else 0,
        )


class PostureList(Endpoint):
    @Operation(query=PostureQuery, answer=PostureSerializer)
    def get(self) -> QuerySet[Cluster]:
        """List the posture of each cluster."""
        return queries.checked_clusters_for(self.actor).filter(**self.query)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return queries.reports_on(self.actor, super().paginate_queryset(queryset) or ())


class ClusterPosture(Endpoint):
    @Operation(answer=PostureSerializer)
    def get(self, name: str) -> Report:
        """Read what the last check of a cluster found, with the fix for each finding."""
        return queries.report_for(self.actor, name)


class CheckCluster(Endpoint):
    @Operation(action="cluster.check", status=204)
    def post(self, name: str) -> None:
        """Ask a worker to check a cluster's posture now."""
        request_check(self.actor, name)
