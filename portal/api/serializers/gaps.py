"""The destinations that a mapping does not reach."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from portal.api.serializers.base import Answer
from portal.changes.gaps import Gap, GapFinder


class _GapListSerializer(serializers.ListSerializer[Any]):
    @cached_property
    def _finder(self) -> GapFinder:
        """A field is built once for an answer, however many mappings that has."""
        return GapFinder()

    def get_attribute(self, mapping: Any) -> list[Gap]:
        wanted = (delivery for delivery in mapping.shown_deliveries if not delivery.removal_id)
        return self._finder.gaps_of(mapping, {(d.cluster.name, d.namespace) for d in wanted})


class GapSerializer(Answer):
    """A destination that lacks a delivery in some or all of its clusters."""

    environment = serializers.CharField()
    namespace = serializers.CharField()
    cause = serializers.CharField(
        help_text="no-cluster, no-namespace, namespaces-unknown, key-revoked or grant-withdrawn"
    )
    summary = serializers.CharField()
    detail = serializers.CharField()

    class Meta:
        list_serializer_class = _GapListSerializer
