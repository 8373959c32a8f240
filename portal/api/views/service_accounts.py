from django.db.models import QuerySet

from portal.accounts.models import Token
from portal.accounts.tokens import MAX_DAYS
from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Flag, Input, Number, Text
from portal.api.paging import OffsetQuery
from portal.api.serializers.accounts import NewTokenSerializer, ServiceAccountSerializer
from portal.tenants import service_accounts
from portal.tenants.models import ServiceAccount


class ServiceAccountBody(Input):
    role = Choice(service_accounts.ROLES)
    description = Text(default="", allow_blank=True)


class NewServiceAccountBody(ServiceAccountBody):
    name = Text()
    role = Choice(service_accounts.ROLES, default="editor")


class NewTokenBody(Input):
    label = Text(default="", allow_blank=True)  # type: ignore[assignment]
    days = Number(min_value=1, max_value=MAX_DAYS, required=False, help_text="90 if left out.")
    readOnly = Flag(source="read_only", default=False)  # noqa: N815


class ServiceAccountList(Endpoint):
    serializer_class = ServiceAccountSerializer

    @Operation(query=OffsetQuery)
    def get(self, tenant: str) -> QuerySet[ServiceAccount]:
        """List a tenant's service accounts, by name."""
        return service_accounts.service_accounts_for(self.actor, tenant)

    @Operation(action="service-account.create", body=NewServiceAccountBody, status=201)
    def post(self, tenant: str) -> ServiceAccount:
        """Add a service account, which has no token yet."""
        account = service_accounts.create(self.actor, tenant, **self.body)
        return service_accounts.service_account_named(self.actor, tenant, account.name)


class ServiceAccountDetail(Endpoint):
    serializer_class = ServiceAccountSerializer

    @Operation()
    def get(self, tenant: str, name: str) -> ServiceAccount:
        """Read a service account, with its tokens that are not revoked."""
        return service_accounts.service_account_named(self.actor, tenant, name)

    @Operation(action="service-account.update", body=ServiceAccountBody)
    def put(self, tenant: str, name: str) -> ServiceAccount:
        """Replace a service account's role and description."""
        service_accounts.update(self.actor, tenant, name, **self.body)
        return service_accounts.service_account_named(self.actor, tenant, name)

    @Operation(action="service-account.remove", status=204)
    def delete(self, tenant: str, name: str) -> None:
        """Remove a service account, and revoke its tokens."""
        service_accounts.remove(self.actor, tenant, name)


class ServiceAccountTokens(Endpoint):
    @Operation(action="token.create", body=NewTokenBody, answer=NewTokenSerializer, status=201)
    def post(self, tenant: str, name: str) -> dict[str, Token | str]:
        """Issue a token, which expires no later than the caller's own. It is shown only here."""
        token, secret = service_accounts.issue_token(self.actor, tenant, name, **self.body)
        return {"token": token, "secret": secret}
