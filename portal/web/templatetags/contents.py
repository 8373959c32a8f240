"""For pages that show what a Secret may hold."""

from django import template

from portal.mappings.attesting import may_attest

register = template.Library()
register.filter(may_attest)
