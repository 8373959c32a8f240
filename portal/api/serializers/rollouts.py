from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText, Texts
from portal.policy.waves import WaveState
from portal.rollouts.models import Rollout


class WaveSerializer(Answer):
    environment = serializers.CharField()
    number = serializers.IntegerField()
    state = serializers.ChoiceField([state.value for state in WaveState])
    clusters = Texts()
    skipped = Texts()
    after = Texts(help_text="The environments that pass first.")
    soak = serializers.CharField()
    deadline = serializers.CharField()
    released_at = serializers.DateTimeField(allow_null=True)
    soaks_until = serializers.DateTimeField(allow_null=True)
    passed_at = serializers.DateTimeField(allow_null=True)


class ObstacleSerializer(Answer):
    environment = serializers.CharField()
    wave = serializers.IntegerField()
    cluster = serializers.CharField()
    mapping = serializers.CharField()
    namespace = serializers.CharField()
    cause = OptionalText(help_text="The delivery's, if it has one.")
    is_overdue = serializers.BooleanField(help_text="The deadline passed while it was awaited.")


class RolloutSerializer(Answer):
    change_id = serializers.UUIDField()
    tenant = serializers.CharField(source="change.tenant.name")
    summary = serializers.CharField(source="change.summary")
    state = serializers.ChoiceField(Rollout.State.values)
    state_since = serializers.DateTimeField()
    reason = OptionalText(help_text="Why it is halted.")
    halt_id = OptionalText(help_text="Send it with a decision, to decide about this halt only.")
    waves = WaveSerializer(many=True)
    obstacles = ObstacleSerializer(many=True)


class NextFreezeSerializer(Answer):
    environment = serializers.CharField()
    in_force = serializers.BooleanField(source="is_in_force")
    starts_at = serializers.DateTimeField(source="window.start")
    ends_at = serializers.DateTimeField(source="window.end")
    reasons = Texts(source="window.reasons")
