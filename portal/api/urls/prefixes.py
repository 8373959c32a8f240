"""Beginnings that routes share. Importing this registers their converters."""

from django.urls import register_converter

from portal.api import converters

register_converter(converters.NameConverter, "api_name")
register_converter(converters.NumberConverter, "api_number")
register_converter(converters.UsernameConverter, "api_username")

CLUSTER = "clusters/<api_name:name>/"
TENANT = "tenants/<api_name:name>/"
MAPPINGS = "tenants/<api_name:tenant>/mappings/"
CHANGE = "changes/<uuid:change_id>/"
DELIVERY = "deliveries/<api_number:delivery_id>/"
USER = "users/<api_username:username>/"
