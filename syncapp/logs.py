import logging
import traceback

logger = logging.getLogger(__name__)


def log_without_text(what: str, error: BaseException) -> None:
    """An exception's message may quote a cluster's answer, so only its type and place are kept."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s: %s\n%s", what, type(error).__name__, frames)
