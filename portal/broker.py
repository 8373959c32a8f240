"""The Celery application, through which the portal wakes its workers by task name."""

import logging
import ssl
from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings

WAKE_TASK = "syncapp.wake"

logger = logging.getLogger(__name__)


@cache
def celery_app() -> Celery:
    app = Celery("secret-portal")
    app.conf.update(
        _server_broker() if settings.BROKER_URL else _file_broker(),
        task_ignore_result=True,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app


def _server_broker() -> dict[str, Any]:
    is_tls = settings.BROKER_URL.startswith("rediss:")
    return {
        "broker_url": settings.BROKER_URL,
        # Kombu would accept any certificate. The URL's own ssl_ options replace this.
        "broker_use_ssl": is_tls and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        "broker_transport_options": {"socket_connect_timeout": 2, "socket_timeout": 5},
    }


def _file_broker() -> dict[str, Any]:
    folder = settings.DATA_DIR / "broker"
    folder.mkdir(mode=0o700, exist_ok=True)
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "portal.filebroker:Transport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "control_folder": str(settings.DATA_DIR / "broker-control"),
            "polling_interval": 0.05,
        },
    }


def wake_workers() -> None:
    """Tell a worker to look at the database now. It would anyway, later, so this may fail."""
    app = celery_app()
    try:
        with app.connection_for_write(transport_options={"max_retries": 0}) as connection:
            app.send_task(WAKE_TASK, connection=connection, retry=False, ignore_result=True)
    except Exception as error:
        logger.warning("No worker was woken, so the push may wait: %s", type(error).__name__)
