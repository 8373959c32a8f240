from django.urls import path

from portal.web.editor import views as editor
from portal.web.urls.prefixes import CHANGE
from portal.web.views import changes

urlpatterns = [
    path("review/", changes.inbox, name="inbox"),
    path("changes/", changes.change_list, name="changes"),
    path(CHANGE, changes.change_detail, name="change"),
    path(f"{CHANGE}approve/", changes.approve, name="change-approve"),
    path(f"{CHANGE}reject/", changes.reject, name="change-reject"),
    path(f"{CHANGE}request-changes/", changes.request_changes, name="change-request"),
    path(f"{CHANGE}edit/", changes.revise, name="change-revise"),
    path(f"{CHANGE}mappings/<named:name>/edit/", editor.edit_waiting, name="change-mapping-edit"),
    path(f"{CHANGE}break-glass/", changes.commit_by_break_glass, name="change-break-glass"),
    path(f"{CHANGE}review/", changes.review_break_glass, name="change-review"),
    path(f"{CHANGE}withdraw/", changes.withdraw, name="change-withdraw"),
    path(f"{CHANGE}comment/", changes.comment, name="change-comment"),
]
