from rest_framework import serializers

from portal.api.serializers.base import Answer


class HelmReleaseSerializer(Answer):
    chart = serializers.CharField()
    name = serializers.CharField()
    namespace = serializers.CharField()
    repository = serializers.CharField()
    version = serializers.CharField()
    values = serializers.DictField()


class OperatorInstallationSerializer(Answer):
    """`files` holds each chart's values, `install.sh` and `main.tf`, as text by file name."""

    releases = HelmReleaseSerializer(many=True)
    files = serializers.DictField(child=serializers.CharField())
