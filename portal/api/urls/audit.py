from django.urls import path

from portal.api.views import audit

urlpatterns = [
    path("audit/events/", audit.EventList.as_view(), name="event-list"),
    path("audit/events/<api_number:sequence>/", audit.EventDetail.as_view(), name="event-detail"),
]
