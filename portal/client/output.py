import os
import sys


def write_data(text: str) -> None:
    """Write UTF-8 whatever the locale, and stay quiet if the reader has gone, as `head` does."""
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
