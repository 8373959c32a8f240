from django.urls import path

from portal.web.views import channels, notifications

_CHANNEL = "notifications/channels/<uuid:channel_id>/"

urlpatterns = [
    path("notifications/", notifications.preferences_page, name="notifications"),
    path("notifications/networks/", notifications.networks_page, name="webhook-networks"),
    path("notifications/log/", notifications.notification_log, name="notification-log"),
    path(
        "notifications/log/<uuid:message_id>/retry/", notifications.retry, name="notification-retry"
    ),
    path("notifications/channels/", channels.channel_list, name="channels"),
    path("notifications/channels/new/", channels.add_channel, name="channel-new"),
    path(_CHANNEL, channels.channel_detail, name="channel"),
    path(f"{_CHANNEL}test/", channels.send_test, name="channel-test"),
    path(f"{_CHANNEL}rotate-key/", channels.rotate_key, name="channel-rotate-key"),
    path(f"{_CHANNEL}remove/", channels.remove, name="channel-remove"),
]
