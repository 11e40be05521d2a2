"""Two iroh endpoints with no relay: messages on one stream, a stream for each request, and one for a file.

The file has a connection of its own, so that messages do not share its congestion window.
"""

import asyncio
import ctypes

import iroh
from driver import BODY_BYTES, arrived, in_background, open_copy, serve

PORT = 7450
PROMPT, BULK = b"prompt", b"bulk"
# The bindings spend much time on each call.
BULK_CALL_BYTES = 64 << 10
MOST_REQUESTS = 10_000

loop = asyncio.new_event_loop()


def _write_at_once(builder, data):
    with builder._reserve(len(data)):
        ctypes.memmove(ctypes.addressof(builder.rbuf.data.contents) + builder.rbuf.len, data, len(data))


# The bindings copy what is sent byte by byte, in Python. That would halve a file's speed at 100 Mbit/s and
# hold messages up for 100 ms, which is no fault of iroh's.
iroh.iroh_ffi._UniffiRustBufferBuilder.write = _write_at_once


def wait(work):
    return asyncio.run_coroutine_threadsafe(work, loop).result()


async def bind(address):
    options = iroh.EndpointOptions(
        preset=iroh.preset_minimal(),
        relay_mode=iroh.RelayMode.disabled(),
        bind_addr=f"{address}:{PORT}",
        alpns=[PROMPT, BULK],
    )
    return await iroh.Endpoint.bind(options)


def drive(work):
    """Does not wait. The client exits if the work fails."""
    asyncio.run_coroutine_threadsafe(work, loop).add_done_callback(_check)


def _check(future):
    if future.exception():
        in_background(future.result)


class Sender:
    def __init__(self, settings):
        self._endpoint = wait(bind(settings.alice))
        bob = iroh.EndpointAddr(iroh.EndpointId.from_string(settings.peer), None, [f"{settings.bob}:{PORT}"])
        self._prompt, self._bulk = (wait(self._endpoint.connect(bob, name)) for name in [PROMPT, BULK])
        self._messages = wait(self._prompt.open_uni())

    def send(self, body):
        wait(self._messages.write_all(body))

    def ask(self, body):
        async def exchange():
            stream = await self._prompt.open_bi()
            await write_last(stream.send(), body)
            arrived(await stream.recv().read_exact(BODY_BYTES))

        drive(exchange())

    def send_file(self, path):
        stream = wait(self._bulk.open_uni())
        with open(path, "rb") as file:
            for chunk in iter(lambda: file.read(BULK_CALL_BYTES), b""):
                wait(stream.write_all(chunk))


async def write_last(stream, body):
    await stream.write_all(body)
    await stream.finish()


async def take_messages(connection):
    stream = await connection.accept_uni()
    while True:
        arrived(await stream.read_exact(BODY_BYTES))


async def echo_requests(connection):
    async def echo(stream):
        request = stream.recv()
        await write_last(stream.send(), await request.read_exact(BODY_BYTES))
        await request.read_to_end(1)

    connection.set_max_concurrent_bi_streams(MOST_REQUESTS)
    while True:
        drive(echo(await connection.accept_bi()))


async def take_file(connection, copy):
    stream = await connection.accept_uni()
    while True:
        copy.write(await stream.read_exact(BULK_CALL_BYTES))


def receive(settings):
    endpoint, copy = wait(bind(settings.bob)), open_copy(settings)

    async def accept():
        while incoming := await endpoint.accept_next():
            connection = await (await incoming.accept()).connect()
            if connection.alpn() == BULK:
                drive(take_file(connection, copy))
            else:
                drive(take_messages(connection))
                drive(echo_requests(connection))

    drive(accept())
    return str(endpoint.id())


in_background(loop.run_forever)
serve(Sender, receive)
