"""What the catalogue adds to the pages of backends and mappings."""

from django import template
from django.utils.safestring import SafeString

from portal.actors import Actor
from portal.catalogue.listings import listings_for
from portal.catalogue.uses import revoked_keys_of
from portal.providers import PROVIDERS
from portal.web.templatetags.pages import drawn_badge

register = template.Library()
register.simple_tag(listings_for)
register.simple_tag(revoked_keys_of)

_LOOKS = {
    "unreachable": ("bad", "unplug"),
    "removing": ("busy", "trash-2"),
    "queued": ("busy", "clock"),
    "refreshing": ("busy", "refresh-cw"),
    "unrefreshable": ("warn", "ban"),
    "failing": ("bad", "circle-alert"),
    "retained": ("warn", "archive"),
    "delivered": ("plain", "send"),
    "refreshed": ("good", "circle-check"),
    "attested": ("plain", "user-check"),
    "removed": ("good", "circle-minus"),
}


@register.simple_tag
def progress(name: str, count: int | None = None) -> SafeString:
    return drawn_badge(name, count, *_LOOKS[name])


@register.filter
def is_listable(provider: str) -> bool:
    return bool(PROVIDERS[provider].login_methods)


@register.filter
def may_refresh(actor: Actor) -> bool:
    """Whether to show the buttons. The domain decides what pressing one does."""
    return actor.is_platform_admin or bool(actor.tenants_where("editor"))
