from django.urls import path

from portal.api.urls.prefixes import USER
from portal.api.views import accounts

urlpatterns = [
    path("me/", accounts.Me.as_view(), name="me"),
    path("tokens/", accounts.TokenList.as_view(), name="token-list"),
    path("tokens/<uuid:token_id>/", accounts.TokenDetail.as_view(), name="token-detail"),
    path("users/", accounts.UserList.as_view(), name="user-list"),
    path(USER, accounts.UserDetail.as_view(), name="user-detail"),
    path(f"{USER}roles/", accounts.UserRoles.as_view(), name="user-roles"),
]
