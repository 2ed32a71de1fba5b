"""The command in the test's own process, against a harness on a loopback port, with pauses that take no time."""

import json
from contextlib import closing, contextmanager
from typing import NamedTuple

import pytest
from aiohttp import web

from aks_cutover.cli.main import main
from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


class Terminal:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.pauses = []
        # By the number of a pause, what happens during it.
        self.meanwhile = {}
        # While set, the app does its work, and a gateway before it answers 504 instead.
        self.loses_answers = False

    def __call__(self, *arguments, user="requester"):
        self.pauses.clear()
        self._monkeypatch.setattr("sys.argv", ["aks-cutover", *map(str, arguments)])
        self._monkeypatch.setenv("CUTOVER_USER", user)
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *self._capsys.readouterr())

    def monotonic(self):
        return sum(self.pauses)

    def sleep(self, seconds):
        self.pauses.append(seconds)
        assert len(self.pauses) < 300, "The command does not stop waiting"
        self.meanwhile.pop(len(self.pauses), lambda: None)()


@contextmanager
def terminal_on(harness, monkeypatch, capsys):
    terminal, app = Terminal(monkeypatch, capsys), handler_for(harness.host, simulated=True)

    async def handle(request):
        answer = await app(request)
        return web.Response(status=504, text="Gateway Timeout") if terminal.loses_answers else answer

    with closing(Listener()) as listener:
        listener.start(handle)
        terminal.url = f"http://127.0.0.1:{listener.port}"
        for name, value in {"CUTOVER_URL": terminal.url, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("aks_cutover.cli.following.time", terminal)
        yield terminal
