"""Beginnings that routes share. Importing this registers their converters."""

from django.urls import register_converter
from django.urls.converters import StringConverter


class NameConverter(StringConverter):
    regex = r"[-A-Za-z0-9._@+']{1,253}"


register_converter(NameConverter, "named")

MAPPING = "tenants/<named:tenant>/mappings/<named:name>/"
CLUSTER = "clusters/<named:name>/"
TENANT = "tenants/<named:name>/"
CHANGE = "changes/<uuid:change_id>/"
DELIVERY = "deliveries/<int:delivery_id>/"
USER = "users/<named:username>/"
