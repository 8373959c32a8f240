from django.urls import path

from portal.api.urls.prefixes import CHANGE
from portal.api.views import changes

urlpatterns = [
    path("apply/", changes.Apply.as_view(), name="apply"),
    path("changes/", changes.ChangeList.as_view(), name="change-list"),
    path(CHANGE, changes.ChangeDetail.as_view(), name="change-detail"),
    path(f"{CHANGE}approve/", changes.Approve.as_view(), name="change-approve"),
    path(f"{CHANGE}reject/", changes.Reject.as_view(), name="change-reject"),
    path(f"{CHANGE}withdraw/", changes.Withdraw.as_view(), name="change-withdraw"),
    path(f"{CHANGE}comments/", changes.Comments.as_view(), name="change-comments"),
]
