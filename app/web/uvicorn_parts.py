"""The code that uses uvicorn's internals, for which pyproject.toml pins its minor version.

Left alone, it drops the body of a request that offers an upgrade, holds a request's head however
long it grows, waits for ever on a client that stalls, and sends an answer as two packets. Of
pipelined requests, it reads any number ahead, and tells only the last that the client has gone.
"""

import asyncio
import socket
from collections.abc import Callable, Sized
from typing import Any, cast

import httptools
import uvicorn
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from riskplane.app.web.body_limits import BODY_ARRIVED

_MOST_HEAD_BYTES = 2**20
_CHECKS_PER_STALL = 4


class AnnouncingServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, when_started: Callable[[], None]) -> None:
        super().__init__(config)
        self._when_started = when_started

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._when_started()


def protocol_with(stall_seconds: float, least_rate: float) -> type[asyncio.Protocol]:
    """Return a subclass with these limits, since uvicorn passes it no arguments of ours."""
    return type(
        "Protocol", (_Protocol,), {"stall_seconds": stall_seconds, "least_rate": least_rate}
    )


class _Protocol(HttpToolsProtocol):
    stall_seconds: float
    least_rate: float
    """A client that moves fewer bytes a second counts as stalled."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._wire = _JoiningTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._wire))
        self.flow = _PipelineFlow(self.transport, self.pipeline)
        self._running: RequestResponseCycle | None = None
        self._received = self._head_bytes = 0
        self._schedule_stall_check(moved=0, slow_checks=0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stall_check.cancel()
        if self._running is not None and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._received += len(data)
        self._head_bytes += len(data)  # A body or a request's end resets it, so trailers count.
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response("The request's address and headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            self.scope["state"][BODY_ARRIVED] = True
        super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _parse(self, data: bytes) -> None:
        """The parser skips the body after an `Upgrade`, so it reads that head again without it.

        RFC 9110 lets a server ignore the offer, which Java's client makes by default.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn.

    def _head_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":  # The parser takes it for an upgrade, whatever its headers.
            raise httptools.HttpParserError
        fields = [b"%s: %s\r\n" % field for field in self.headers if field[0] != b"upgrade"]
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(fields))

    def _should_upgrade(self) -> bool:
        return True  # Then uvicorn starts no request from the first reading of that head.

    def _schedule_stall_check(self, moved: int, slow_checks: int) -> None:
        pause = self.stall_seconds / _CHECKS_PER_STALL
        self._stall_check = self.loop.call_later(pause, self._check_for_stall, moved, slow_checks)

    def _check_for_stall(self, moved_before: int, slow_checks: int) -> None:
        """A body that stalls is the application's to refuse, since it can still answer 408."""
        unsent = self.transport.get_write_buffer_size()
        moved = self._received + self._wire.written - unsent
        is_answering = self.cycle is not None and not self.cycle.response_complete
        waits_for_client = unsent or not (is_answering or self.timeout_keep_alive_task)
        is_slow = moved - moved_before < self.least_rate * self.stall_seconds / _CHECKS_PER_STALL
        slow_checks = slow_checks + 1 if waits_for_client and is_slow else 0
        if slow_checks < _CHECKS_PER_STALL:
            self._schedule_stall_check(moved, slow_checks)
        else:
            self.logger.warning("Closed the connection of a client that stalled")
            self.transport.abort()  # `close` would wait until the rest is sent.


class _PipelineFlow(FlowControl):
    """Flow control that stops reading while pipelined requests wait.

    The request that is running has all of its body by then.
    """

    def __init__(self, transport: asyncio.Transport, waiting: Sized) -> None:
        super().__init__(transport)
        self._waiting = waiting

    def resume_reading(self) -> None:
        if self.read_paused and not self._waiting:
            super().resume_reading()


class _JoiningTransport:
    """A transport that holds a write until the next one, or the event loop's next iteration.

    So an answer's headers and body take one system call, and wake the client once.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._held = b""
        self.written = 0
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._held += data
            self._flush()
        else:
            self._held = data
            self._soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        data, self._held = self._held, b""
        if data and not self.is_closing():
            self.written += len(data)
            self._transport.write(data)
