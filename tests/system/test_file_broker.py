import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from kombu import Connection

from portal.filebroker import Transport


def channel_on(folder):
    options = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder))
    return Connection(transport=Transport, transport_options=options).channel()


def test_each_message_reaches_one_reader_whole_while_others_write(tmp_path):
    written = threading.Event()

    def write(first):
        channel = channel_on(tmp_path)
        for number in range(first, first + 500):
            channel._put("celery", {"number": number, "padding": "x" * 20_000})

    def read():
        channel, numbers = channel_on(tmp_path), []
        while True:
            is_last_look = written.is_set()
            try:
                numbers.append(channel._get("celery")["number"])
            except Empty:
                if is_last_look:
                    return numbers

    with ThreadPoolExecutor(4) as threads:
        readers = [threads.submit(read) for _ in range(2)]
        try:
            list(threads.map(write, [0, 500]))
        finally:
            written.set()

    assert sorted(number for reader in readers for number in reader.result()) == list(range(1000))


def test_a_message_cut_short_by_a_power_failure_is_skipped(tmp_path):
    (tmp_path / "0_torn.celery.msg").touch()
    channel = channel_on(tmp_path)
    channel._put("celery", {"number": 1})

    assert channel._get("celery") == {"number": 1}
