"""A request for a page, and who sent it."""

from django.conf import settings
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods
from django_htmx.middleware import HtmxDetails

from portal.actors import Actor
from portal.refusals import Refusal
from portal.requests import visitor
from portal.tenants.access import actor_for

form_page = require_http_methods(["GET", "HEAD", "POST"])


class PageRequest(HttpRequest):
    """For type checking: names what the middleware adds."""

    actor: Actor
    htmx: HtmxDetails


def identify(request: HttpRequest) -> Actor:
    user = request.user
    return actor_for(user, visitor(request)) if user.is_authenticated else visitor(request)


def form_status(request: PageRequest, refusal: Refusal | None) -> int:
    """The status of a form that is shown again. htmx shows only what succeeded."""
    return refusal.status if refusal and not request.htmx else 200


def public_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
