from rest_framework import serializers

from portal.api.serializers.base import Answer, FindingSerializer, Texts
from portal.convert.batch import Conversion
from portal.documents.canonical import Json


class ReplacementSerializer(Answer):
    """The key of a Secret that takes the place of a vals reference."""

    value = serializers.CharField(help_text="The reference's path in the input.")
    secret = serializers.CharField()
    key = serializers.CharField()


class ConversionSerializer(Answer):
    documents = serializers.SerializerMethodField(help_text="Mappings, ready for apply/.")
    converted = serializers.IntegerField(help_text="How many objects and references they hold.")
    refused = serializers.IntegerField(help_text="How many did not convert.")
    skipped = serializers.DictField(child=serializers.IntegerField(), help_text="By kind.")
    problems = FindingSerializer(many=True)
    notes = FindingSerializer(many=True)
    replacements = ReplacementSerializer(many=True)
    adoptable = serializers.ListField(
        child=serializers.IntegerField(),
        help_text="The inventory's ids of live objects, which are adopted and not converted.",
    )

    def get_documents(self, conversion: Conversion) -> list[Json]:
        return [document.normalised() for document in conversion.documents]


class ExportSerializer(Answer):
    documents = serializers.ListField(child=serializers.DictField())
    notes = Texts(help_text="What is left out, and why.")
