"""Post/Redirect/Get for a form that only asks for a page: Back and reload resend nothing."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from portal.documents.screening import credential_in_new, storable
from portal.web.requests import PageRequest, form_page

_PARAMETER = "form"
_LIFETIME = timedelta(hours=1)


def keep(request: PageRequest, fields: Mapping[str, str]) -> str:
    """Store fields for this user, and return the address of this page that recalls them."""
    if isinstance(fields, MultiValueDict):
        lists = dict(fields.lists())
    else:
        lists = {name: [value] for name, value in fields.items()}
    lists.pop("csrfmiddlewaretoken", None)
    # A row of its own: an import can be megabytes, and the user's session is read at every request.
    row = SessionStore()
    row.update({"owner": _owner(request), "fields": lists})
    row.set_expiry(timezone.now() + _LIFETIME)
    row.create()
    query = request.GET.copy()
    query[_PARAMETER] = str(row.session_key)
    return f"{request.path}?{query.urlencode()}"


def recall(request: PageRequest) -> QueryDict | None:
    """Return the fields that the address names, unless they have expired or are another user's."""
    row = SessionStore(storable(request.GET.get(_PARAMETER, "")))
    if row.get("owner") != _owner(request):
        return None
    fields = QueryDict(mutable=True)
    for name, values in row["fields"].items():
        fields.setlist(name, values)
    return fields


def _owner(request: PageRequest) -> str:
    return f"{request.actor.id} {request.path}"


def resumable(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Turn the page that a POST answers with into a GET, in which `request.POST` is filled again.

    The view must act only if `request.method` is POST. What it refuses is not kept.
    """

    @form_page
    @wraps(view)
    def respond(request: PageRequest, **path: Any) -> HttpResponse:
        if request.method != "POST" and (fields := recall(request)):
            request.POST = fields  # type: ignore[assignment]
        response = view(request, **path)
        is_page = request.method == "POST" and response.status_code == HTTPStatus.OK
        if is_page and not request.htmx and not _holds_credential(request.POST):
            return redirect(keep(request, request.POST.copy()))
        return response

    return respond


def _holds_credential(fields: QueryDict) -> bool:
    return any(credential_in_new(value) for _, values in fields.lists() for value in values)
