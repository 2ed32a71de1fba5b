"""An HTTP server on 127.0.0.1, on a thread of its own."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable

from aiohttp import web

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# Azure's operation URLs are long.
_LONGEST_LINE = 16_384
_BACKLOG = 256


class Listener:
    def __init__(self, port: int = 0) -> None:
        self._socket = socket.create_server(("127.0.0.1", port), backlog=_BACKLOG)
        self.port: int = self._socket.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=f"listener-{self.port}", daemon=True)
        self._serving: tuple[web.Server, asyncio.Server] | None = None

    def start(self, handler: Handler, tls: ssl.SSLContext | None = None) -> None:
        async def listen() -> None:
            http = web.Server(handler, access_log=None, max_line_size=_LONGEST_LINE)
            self._serving = http, await self._loop.create_server(http, sock=self._socket, ssl=tls, backlog=_BACKLOG)

        self._thread.start()
        asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def close(self) -> None:
        if self._serving:
            asyncio.run_coroutine_threadsafe(_shut_down(*self._serving), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
        self._loop.close()
        self._socket.close()


async def _shut_down(http: web.Server, server: asyncio.Server) -> None:
    server.close()
    http.pre_shutdown()
    await http.shutdown(1)
    # An idle client never answers the end of a TLS session.
    server.abort_clients()
    await server.wait_closed()
