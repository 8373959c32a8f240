from django.urls import path

from portal.web.urls.prefixes import CHANGE
from portal.web.views import (
    changes,
)

urlpatterns = [
    path("review/", changes.inbox, name="inbox"),
    path("changes/", changes.change_list, name="changes"),
    path(CHANGE, changes.change_detail, name="change"),
    path(f"{CHANGE}approve/", changes.approve, name="change-approve"),
    path(f"{CHANGE}reject/", changes.reject, name="change-reject"),
    path(f"{CHANGE}withdraw/", changes.withdraw, name="change-withdraw"),
    path(f"{CHANGE}comment/", changes.comment, name="change-comment"),
]
