from portal.notifications import networks, outbox
from portal.notifications.results import Result
from tests.notifications.support import add_channel


def pages(portal, text):
    admin = portal.actor("admin")
    networks.set_networks(admin, ["127.0.0.2"])
    add_channel(portal, "platform@example.com", kind="email", name="Platform team")
    channel, _ = add_channel(portal, "https://localhost:1/", "payments", name=text or "On call")
    for result in (Result("sent", 200), Result("refused", 503), Result("channel-disabled")):
        outbox.record_attempt(outbox.send_test(admin, channel.id), result)
    return [
        ("mail-preferences", "payments-approver", "/notifications/"),
        ("channels", "admin", "/notifications/channels/"),
        ("new-channel", "admin", "/notifications/channels/new/"),
        ("channel", "admin", f"/notifications/channels/{channel.id}/"),
        ("notification-log", "admin", "/notifications/log/"),
        ("webhook-networks", "admin", "/notifications/networks/"),
    ]
