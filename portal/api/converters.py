"""What a path can hold. Anything else matches no route, and so never reaches the database."""

from django.urls.converters import IntConverter, StringConverter


class NameConverter(StringConverter):
    regex = r"[-a-z0-9.]{1,253}"


class UsernameConverter(StringConverter):
    regex = r"[-A-Za-z0-9._@+']{1,150}"


class NumberConverter(IntConverter):
    regex = r"[0-9]{1,18}"
