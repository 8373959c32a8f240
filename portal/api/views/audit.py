from django.db.models import QuerySet
from rest_framework import serializers

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Text
from portal.api.paging import CursorQuery, SequencePages
from portal.api.serializers.audit import AuditEventSerializer
from portal.audit.models import AuditEvent
from portal.audit.queries import FILTERS, read_events
from portal.refusals import NotFound


class EventQuery(CursorQuery):
    tenant = Text(required=False)
    action = Text(required=False)
    actor_name = Text(required=False)
    outcome = Choice(["success", "refused"], required=False)
    object_kind = Text(required=False)
    object_name = Text(required=False)
    change_id = serializers.UUIDField(required=False)
    since = serializers.DateTimeField(source="time__gte", required=False, help_text="Inclusive.")
    until = serializers.DateTimeField(source="time__lt", required=False, help_text="Exclusive.")


class EventList(Endpoint):
    pagination_class = SequencePages

    @Operation(action="audit.read", query=EventQuery, answer=AuditEventSerializer)
    def get(self) -> QuerySet[AuditEvent]:
        """List audit events, newest first. The reading is itself recorded."""
        period = {name: value for name, value in self.query.items() if name not in FILTERS}
        return read_events(self.actor, self.query).filter(**period)


class EventDetail(Endpoint):
    @Operation(action="audit.read", answer=AuditEventSerializer)
    def get(self, sequence: int) -> AuditEvent:
        """Read one audit event."""
        if event := read_events(self.actor, {}).filter(sequence=sequence).first():
            return event
        raise NotFound("event")
