from django.urls import path

from portal.web.urls.prefixes import USER
from portal.web.views import (
    sessions,
    tokens,
    users,
)

urlpatterns = [
    path("sign-in/", sessions.sign_in, name="sign-in"),
    path("sign-out/", sessions.sign_out, name="sign-out"),
    path("set-password/<uidb64>/<token>/", sessions.set_password, name="set-password"),
    path("password/", sessions.change_password, name="password"),
    path("users/", users.user_list, name="users"),
    path("new/user/", users.add_user, name="user-new"),
    path(USER, users.user_detail, name="user"),
    path(f"{USER}roles/", users.set_roles, name="user-roles"),
    path(f"{USER}password-link/", users.password_link, name="user-password-link"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<uuid:token_id>/revoke/", tokens.revoke, name="token-revoke"),
]
