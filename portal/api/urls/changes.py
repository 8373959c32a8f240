from django.urls import path

from portal.api.urls.prefixes import CHANGE
from portal.api.views import changes

urlpatterns = [
    path("apply/", changes.Apply.as_view(), name="apply"),
    path("changes/", changes.ChangeList.as_view(), name="change-list"),
    path(CHANGE, changes.ChangeDetail.as_view(), name="change-detail"),
    path(f"{CHANGE}approve/", changes.Approve.as_view(), name="change-approve"),
    path(f"{CHANGE}reject/", changes.Reject.as_view(), name="change-reject"),
    path(f"{CHANGE}request-changes/", changes.RequestChanges.as_view(), name="change-request"),
    path(f"{CHANGE}revise/", changes.Revise.as_view(), name="change-revise"),
    path(f"{CHANGE}break-glass/", changes.BreakGlass.as_view(), name="change-break-glass"),
    path(f"{CHANGE}review/", changes.ReviewBreakGlass.as_view(), name="change-review"),
    path(f"{CHANGE}withdraw/", changes.Withdraw.as_view(), name="change-withdraw"),
    path(f"{CHANGE}comments/", changes.Comments.as_view(), name="change-comments"),
]
