"""Connections that carry many requests, or one that never ends, under a bare ASGI application."""

import asyncio
from contextlib import asynccontextmanager

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.testclient import TestClient
from uvicorn.server import ServerState

from riskplane.app.web.routing import make_router
from riskplane.app.web.uvicorn_parts import protocol_with

GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
PADDED_GET = b"GET / HTTP/1.1\r\nHost: localhost\r\nX-Padding: %s\r\n\r\n" % (b"x" * 9_973)


class Wire(asyncio.Transport):
    """A connection whose reads the test makes, so that it knows where each one ends."""

    def __init__(self):
        super().__init__()
        self.sent, self.closed, self.reading = b"", False, True

    def write(self, data):
        self.sent += data

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    def pause_reading(self):
        self.reading = False

    def resume_reading(self):
        self.reading = True


@asynccontextmanager
async def connected(app):
    wire, config = Wire(), uvicorn.Config(app, log_config=None, access_log=False, ws="none")
    protocol = protocol_with(stall_seconds=60, least_rate=1)(config, ServerState(), {})
    protocol.connection_made(wire)
    async with asyncio.timeout(5):
        yield wire, protocol


async def answer_at_once(scope, receive, send):
    await Response()(scope, receive, send)


async def send_all(wire, protocol, data, read_size=65_536):
    """Yields the count of bytes that the server has taken, after each read."""
    for start in range(0, len(data), read_size):
        while not wire.reading:
            await asyncio.sleep(0)
        if wire.closed:
            return
        protocol.data_received(data[start : start + read_size])
        yield min(start + read_size, len(data))
        await asyncio.sleep(0)


def answers(wire):
    return wire.sent.count(b"HTTP/1.1 200")


def test_the_heads_of_many_requests_do_not_add_up_to_one_that_is_too_long():
    async def run():
        async with connected(answer_at_once) as (wire, protocol):
            async for _ in send_all(wire, protocol, PADDED_GET * 300):
                pass
            while answers(wire) < 300 and not wire.closed:
                await asyncio.sleep(0)
            return answers(wire)

    assert asyncio.run(run()) == 300


def test_requests_are_read_no_faster_than_they_are_answered():
    async def run():
        async with connected(answer_at_once) as (wire, protocol):
            reads = send_all(wire, protocol, GET * 500, read_size=50 * len(GET))
            return max([taken // len(GET) - answers(wire) async for taken in reads])

    assert asyncio.run(run()) <= 100


def test_trailers_are_held_to_the_limit_of_a_head():
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"

    async def run():
        async with connected(answer_at_once) as (wire, protocol):
            async for _ in send_all(wire, protocol, head + b"X-Note: %s\r\n" % (b"x" * 999) * 2000):
                pass
            return wire

    wire = asyncio.run(run())
    assert wire.closed and wire.sent.endswith(b"too long.")


def test_a_request_hears_of_a_hang_up_while_another_waits_behind_it():
    async def run():
        heard = asyncio.Queue()

        async def listen(scope, receive, send):
            for _ in range(2):
                heard.put_nowait((await receive())["type"])

        async with connected(listen) as (_, protocol):
            protocol.data_received(GET * 2)
            first = await heard.get()
            protocol.connection_lost(None)
            return first, await heard.get()

    assert asyncio.run(run()) == ("http.request", "http.disconnect")


def test_a_route_that_takes_only_the_request_still_runs_its_dependencies():
    def refuse():
        raise HTTPException(403)

    app, router = FastAPI(), make_router("Any")

    @router.get("/", dependencies=[Depends(refuse)])
    async def guarded(request: Request) -> Response:
        return Response()

    app.include_router(router)
    assert TestClient(app).get("/").status_code == 403
