from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from portal.api.serializers.base import Answer, FindingSerializer, OptionalText, Texts
from portal.changes.models import Change, Revision
from portal.changes.queries import possible_approvers


class PlannedDocumentSerializer(Answer):
    reads_camel_case = True

    kind = serializers.CharField()
    tenant = OptionalText()
    name = serializers.CharField()
    action = serializers.CharField(help_text="create, update or remove")
    revision = serializers.IntegerField()
    new_credential = serializers.BooleanField()
    diff = serializers.CharField()


class PlannedDeliverySerializer(Answer):
    """One effect, on every cluster where it is the same."""

    reads_camel_case = True

    action = serializers.CharField()
    tenant = serializers.CharField()
    mapping = serializers.CharField()
    environment = serializers.CharField()
    clusters = Texts()
    namespace = serializers.CharField()
    secret_name = serializers.CharField()
    keys = Texts()
    added_keys = Texts()
    dropped_keys = Texts()
    cause = OptionalText()
    secret = OptionalText(help_text="keep or remove, for a delivery that ends")
    handover = OptionalText(help_text="adopt or release, for an object that stays in place")


class PlanSerializer(Answer):
    documents = PlannedDocumentSerializer(many=True)
    unchanged = serializers.IntegerField(help_text="How many documents were stored as they are.")
    deliveries = PlannedDeliverySerializer(many=True)
    secret = OptionalText(help_text="keep or remove; null if a platform change made no choice")


class RuleSerializer(Answer):
    approvals = serializers.IntegerField(help_text="How many the change needs.")
    environments = serializers.DictField(child=serializers.IntegerField())


class ApprovalSerializer(Answer):
    approver = serializers.CharField(source="approver.username")
    digest = serializers.CharField()
    created_at = serializers.DateTimeField()


class ChangeSummarySerializer(Answer):
    id = serializers.SerializerMethodField(help_text="Null if the change is not stored.")
    state = serializers.ChoiceField(Change.State.values)
    digest = serializers.CharField()
    summary = serializers.CharField()
    reason = OptionalText()
    ticket = OptionalText()
    author = serializers.CharField(source="author_name")
    tenant = OptionalText(source="tenant.name")
    rule = RuleSerializer()
    approvals = ApprovalSerializer(many=True)
    outcome = OptionalText(help_text="Why it was rejected, withdrawn or found in conflict.")
    created_at = serializers.DateTimeField()
    decided_at = serializers.DateTimeField(allow_null=True)
    decided_by = OptionalText()

    @extend_schema_field(serializers.UUIDField(allow_null=True))
    def get_id(self, change: Change) -> str | None:
        return str(change.id) if change.is_stored else None


class ChangeSerializer(ChangeSummarySerializer):
    remaining_approvers = serializers.SerializerMethodField(help_text="Who may still approve.")
    plan = PlanSerializer()
    warnings = FindingSerializer(many=True)

    def get_remaining_approvers(self, change: Change) -> list[str]:
        is_open = change.state in (Change.State.PENDING, Change.State.PLANNED)
        if not (is_open and change.approvals_needed):
            return []
        given = {approval.approver_id for approval in change.approvals.all()}
        return [user.username for user in possible_approvers(change) if user.id not in given]


class ReferenceSerializer(Answer):
    kind = serializers.CharField()
    tenant = OptionalText()
    name = serializers.CharField()


class ChangeDetailSerializer(ChangeSerializer):
    documents = serializers.ListField(child=serializers.DictField())
    removals = ReferenceSerializer(many=True)
    handover = serializers.DictField(help_text="The objects that it adopts, or that it releases.")


class CommentSerializer(Answer):
    id = serializers.IntegerField()
    author = serializers.CharField(source="author.username")
    text = serializers.CharField()
    created_at = serializers.DateTimeField()


class RevisionSummarySerializer(Answer):
    number = serializers.IntegerField()
    removed = serializers.SerializerMethodField()
    change_id = serializers.UUIDField()
    author = serializers.CharField(source="change.author_name")
    reason = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField()

    def get_reason(self, revision: Revision) -> str | None:
        """A platform change is not a tenant's to read, even where it made this revision."""
        may_read = revision.change.tenant_id or self.context["actor"].reads_everything
        return (may_read and revision.change.reason) or None

    def get_removed(self, revision: Revision) -> bool:
        return revision.document is None


class RevisionSerializer(RevisionSummarySerializer):
    document = serializers.DictField(allow_null=True, help_text="Null for a removal.")
