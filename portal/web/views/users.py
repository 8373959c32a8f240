"""Users and their roles in the installation."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.accounts import users
from portal.refusals import Conflict, Malformed, Refusal
from portal.tenants.access import actor_for
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page, form_status


@require_safe
def user_list(request: PageRequest) -> HttpResponse:
    page = page_of(request, users.users_for(request.actor))
    return render(request, "accounts/users.html", {"kind": "User", "rows": page})


@form_page
def add_user(request: PageRequest) -> HttpResponse:
    roles, refusal = request.POST.getlist("roles"), None
    if request.method == "POST":
        try:
            user = users.add_user(request.actor, request.POST.get("name", ""), roles)
        except (Conflict, Malformed) as obstacle:
            refusal = obstacle
        else:
            messages.success(request, f"Added {user.username}. Now give them a password link.")
            return redirect("web:user", user.username)
    request.actor.require_platform_admin()
    context = {"roles": roles, "refusal": refusal}
    return render(request, "accounts/new_user.html", context, status=form_status(request, refusal))


@require_safe
def user_detail(request: PageRequest, username: str) -> HttpResponse:
    return _user_page(request, username)


def _user_page(
    request: PageRequest, username: str, *, link: str = "", refusal: Refusal | None = None
) -> HttpResponse:
    user = users.user_named(request.actor, username)
    holder = actor_for(user)
    context = {
        "person": user,
        "roles": holder.installation_roles,
        "memberships": sorted(holder.tenant_roles.items()),
        "link": link,
        "refusal": refusal,
    }
    return render(request, "accounts/user.html", context, status=form_status(request, refusal))


@require_POST
def set_roles(request: PageRequest, username: str) -> HttpResponse:
    try:
        users.set_roles(request.actor, username, request.POST.getlist("roles"))
    except Conflict as refusal:
        return _user_page(request, username, refusal=refusal)
    messages.success(request, "The roles are saved.")
    # Admins who give up their own role may no longer see the page that they were on.
    if username == request.actor.name:
        return redirect("web:overview")
    return redirect("web:user", username)


@require_POST
def password_link(request: PageRequest, username: str) -> HttpResponse:
    path = users.issue_password_link(request.actor, username)
    link = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    return _user_page(request, username, link=link)
