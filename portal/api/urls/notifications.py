from django.urls import path

from portal.api.views import notifications as views

_CHANNEL = "notifications/channels/<uuid:channel_id>/"
_MESSAGE = "notifications/log/<uuid:message_id>/"

urlpatterns = [
    path("notifications/channels/", views.ChannelList.as_view(), name="channel-list"),
    path(_CHANNEL, views.ChannelDetail.as_view(), name="channel-detail"),
    path(f"{_CHANNEL}test/", views.ChannelTest.as_view(), name="channel-test"),
    path(f"{_CHANNEL}rotate-key/", views.ChannelKey.as_view(), name="channel-rotate-key"),
    path("notifications/log/", views.NotificationList.as_view(), name="notification-list"),
    path(_MESSAGE, views.NotificationDetail.as_view(), name="notification-detail"),
    path(f"{_MESSAGE}retry/", views.NotificationRetry.as_view(), name="notification-retry"),
    path("notifications/preferences/", views.Preferences.as_view(), name="mail-preferences"),
    path("notifications/networks/", views.Networks.as_view(), name="webhook-networks"),
]
