"""Kombu's filesystem transport, without its race.

There, a message's file is visible before it is written, and a worker that reads it empty
exits. Here, a file is written under another name and then moved into place.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        folder = Path(self.data_folder_out)
        folder.mkdir(mode=0o700, exist_ok=True)
        draft = folder / f"{time.time_ns()}_{uuid.uuid4()}.draft"
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(f".{queue}.msg"))

    def _size(self, queue: str) -> int:
        """Kombu asks whenever it declares a queue, and does nothing with the answer."""
        return 0

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                text = path.read_text()
                path.unlink()  # Succeeds for exactly one of several readers.
                return loads(text)
            except (FileNotFoundError, ValueError):
                continue  # Taken by another worker, or cut short by a power failure.
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
