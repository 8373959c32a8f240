"""Log records as lines of JSON, each with the id of the request that caused it."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str] = ContextVar("request_id", default="")


class RouteForPath(logging.Filter):
    """Django's own records end with a request's path, which can hold a password link."""

    def filter(self, record: logging.LogRecord) -> bool:
        request = getattr(record, "request", None)
        if request and isinstance(record.args, tuple):
            path = request.path.encode("unicode_escape").decode()
            route = f"/{request.resolver_match.route}" if request.resolver_match else "(no route)"
            record.args = tuple(route if arg == path else arg for arg in record.args)
        return True


class JsonFormatter(logging.Formatter):
    """A record's own fields come in `extra={"fields": ...}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": self.formatException(record.exc_info) if record.exc_info else "",
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value not in ("", None)})
