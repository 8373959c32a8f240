"""A tenant's service accounts, and their tokens."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from portal.accounts import tokens
from portal.refusals import Conflict, Malformed, Refusal
from portal.tenants import service_accounts
from portal.web.offers import why_not
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page, form_status
from portal.web.shown_once import redirect_to_show, render_showing
from portal.web.views.tokens import TokenForm


def _details(request: PageRequest) -> dict[str, str]:
    return {field: request.POST.get(field, "") for field in ("role", "description")}


@form_page
def account_list(request: PageRequest, tenant: str) -> HttpResponse:
    actor, refusal = request.actor, None
    if request.method == "POST":
        try:
            name = request.POST.get("name", "")
            account = service_accounts.create(actor, tenant, name, **_details(request))
        except (Conflict, Malformed) as obstacle:
            refusal = obstacle
        else:
            is_barred = why_not(service_accounts.require_may_empower, actor, tenant)
            advice = "" if is_barred else " Now give it a token."
            messages.success(request, f"Added {account.name}.{advice}")
            return redirect("web:service-account", tenant, account.name)
    context = {
        "tenant": tenant,
        "page": page_of(request, service_accounts.service_accounts_for(actor, tenant)),
        "may_manage": actor.manages(tenant),
        "values": request.POST,
        "refusal": refusal,
    }
    status = form_status(request, refusal)
    return render(request, "accounts/service_accounts.html", context, status=status)


def _page(
    request: PageRequest,
    tenant: str,
    name: str,
    *,
    form: TokenForm | None = None,
    refusal: Refusal | None = None,
) -> HttpResponse:
    actor = request.actor
    account = service_accounts.service_account_named(actor, tenant, name)
    held = account.user.current_tokens  # type: ignore[attr-defined]
    context = {
        "tenant": tenant,
        "account": account,
        "values": _details(request) if refusal else account,
        "tokens": [(token, tokens.may_revoke(actor, token)) for token in held],
        "may_manage": actor.manages(tenant),
        "form": form or TokenForm(),
        "why_no_token": why_not(service_accounts.require_may_empower, actor, tenant),
        "refusal": refusal,
    }
    status = form_status(request, refusal)
    return render_showing(request, "accounts/service_account.html", context, status)


@form_page
def account_detail(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    if request.method != "POST":
        return _page(request, tenant, name)
    try:
        service_accounts.update(request.actor, tenant, name, **_details(request))
    except Malformed as refusal:
        return _page(request, tenant, name, refusal=refusal)
    messages.success(request, "The service account is saved.")
    return redirect("web:service-account", tenant, name)


@require_POST
def issue_token(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    form = TokenForm(request.POST)
    if secret := form.issue(partial(service_accounts.issue_token, request.actor, tenant, name)):
        return redirect_to_show(request, secret, "web:service-account", tenant, name)
    return _page(request, tenant, name, form=form)


@require_POST
def remove(request: PageRequest, tenant: str, name: str) -> HttpResponse:
    service_accounts.remove(request.actor, tenant, name)
    messages.success(request, f"Removed {name}, and revoked its tokens.")
    return redirect("web:service-accounts", tenant)
