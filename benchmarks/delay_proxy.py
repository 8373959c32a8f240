"""A TCP relay on loopback that adds 10 ms each way: `delay_proxy PORT UPSTREAM_PORT`."""

import asyncio
import sys
from contextlib import suppress

ONE_WAY = 0.010


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()

    def deliver(data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    with suppress(ConnectionError):
        while data := await reader.read(1 << 18):
            loop.call_later(ONE_WAY, deliver, data)
    loop.call_later(ONE_WAY, writer.close)


async def main(port: int, upstream: int) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(2 * ONE_WAY)  # TCP's own handshake is a round trip too.
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    await (await asyncio.start_server(relay, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
