from django.urls import path

from portal.web.urls.prefixes import USER
from portal.web.views import account, service_accounts, sessions, sign_on, tokens, users

_ACCOUNTS = "tenants/<named:tenant>/service-accounts/"
_ACCOUNT = f"{_ACCOUNTS}<named:name>/"

urlpatterns = [
    path("sign-in/", sessions.sign_in, name="sign-in"),
    path("sign-in/code/", sessions.enter_code, name="sign-in-code"),
    path("sign-on/", sign_on.start, name="sign-on"),
    path("sign-on/callback/", sign_on.callback, name="sign-on-callback"),
    path("sign-out/", sessions.sign_out, name="sign-out"),
    path("set-password/<uidb64>/<token>/", sessions.set_password, name="set-password"),
    path("password/", sessions.change_password, name="password"),
    path("account/", account.account, name="account"),
    path("account/link/", account.link, name="account-link"),
    path("account/totp/", account.enable_totp, name="totp"),
    path("account/totp/off/", account.disable_totp, name="totp-off"),
    path("account/recovery-codes/", account.renew_recovery_codes, name="recovery-codes"),
    path("users/", users.user_list, name="users"),
    path("new/user/", users.add_user, name="user-new"),
    path(USER, users.user_detail, name="user"),
    path(f"{USER}roles/", users.set_roles, name="user-roles"),
    path(f"{USER}password-link/", users.password_link, name="user-password-link"),
    path(f"{USER}email/", users.set_email, name="user-email"),
    path(f"{USER}deactivate/", users.deactivate, name="user-deactivate"),
    path(f"{USER}reactivate/", users.reactivate, name="user-reactivate"),
    path(f"{USER}reset-totp/", users.reset_totp, name="user-reset-totp"),
    path(_ACCOUNTS, service_accounts.account_list, name="service-accounts"),
    path(_ACCOUNT, service_accounts.account_detail, name="service-account"),
    path(f"{_ACCOUNT}tokens/", service_accounts.issue_token, name="service-account-tokens"),
    path(f"{_ACCOUNT}remove/", service_accounts.remove, name="service-account-remove"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<uuid:token_id>/revoke/", tokens.revoke, name="token-revoke"),
]
