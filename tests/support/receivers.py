"""Loopback servers that stand where a webhook or a mail server would, and keep what they are sent."""

import asyncio
import json
import socketserver
import ssl
import threading
from collections import defaultdict
from contextlib import contextmanager

import trustme
from aiohttp import web

from aks_cutover.listener import Listener


class Webhooks:
    """A destination is the first word of its path."""

    def __init__(self, *, tls=False):
        self.taken = defaultdict(list)
        # By destination, a status to answer with, or "hang".
        self.answers = {}
        self.refuses = None
        self.seconds = 0
        self._listener, context = Listener(), None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
        self._listener.start(self._handle, context)
        self.host = f"127.0.0.1:{self._listener.port}"

    async def _handle(self, request):
        name, body = request.path.split("/")[1], await request.text()
        while self.answers.get(name) == "hang":
            await asyncio.sleep(0.01)
        await asyncio.sleep(self.seconds)
        status = 400 if self.refuses and self.refuses in body else self.answers.get(name, 200)
        if status == 200:
            self.taken[name].append(json.loads(body or "null"))
        return web.Response(status=status, text="ok", headers={"Location": "/elsewhere"})

    def to(self, name, **fields):
        return {"url": f"json://{self.host}/{name}", **fields}

    def titles(self, name):
        return [message["title"] for message in self.taken[name]]

    def close(self):
        self.answers.clear()
        self._listener.close()


@contextmanager
def mail_server(unknown=()):
    """Yields its port, and the mails as they come. It refuses the recipients that are `unknown` at the time."""
    mails = []

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 hello\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"RCPT") and any(name.encode() in line for name in unknown):
                    self.wfile.write(b"550 no such user\r\n")
                    continue
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1], mails
        server.shutdown()
