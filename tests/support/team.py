"""A team's own systems, which its hooks and gates call, and the site file that names them."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from aiohttp import web

from aks_cutover.listener import Listener
from aks_cutover.simulator.wire import Response
from shared.models.freeze import Freeze, Freezes
from shared.models.record import Caller
from shared.store import records
from shared.store.interface import Write


@dataclass
class Call:
    method: str
    target: str
    headers: dict
    body: object

    @property
    def name(self):
        return self.target.partition("?")[0].split("/")[1]

    @property
    def is_write(self):
        return self.method != "GET"

    @property
    def key(self):
        return self.headers.get("Idempotency-Key")


class Team:
    """`answers[name]` is what /name answers in turn, the last for ever: a status, a Response, or a function."""

    def __init__(self, folder):
        self._folder, self._listener = folder, Listener()
        self.url = f"http://127.0.0.1:{self._listener.port}"
        self.calls, self.answers = [], defaultdict(lambda: [200])
        self.before, self.after = lambda call: None, lambda call, response: None

    def __enter__(self):
        self._listener.start(self._handle)
        return self

    def __exit__(self, *error):
        self._listener.close()

    def hook(self, name, when=None, **more):
        return {"name": name, "when": when or name, "url": f"{self.url}/{name}"} | more

    def site(self, *hooks):
        path = self._folder / "site.json"
        path.write_text(json.dumps({"hooks": [self.hook(hook) if isinstance(hook, str) else hook for hook in hooks]}))
        return path

    def takes_its_time(self, name, *polled):
        self.answers[name] = [Response(202, None, {"Location": f"/{name}-status"})]
        self.answers[f"{name}-status"] = list(polled)

    def of(self, name):
        return [call for call in self.calls if call.name == name]

    def done(self):
        """The hooks as a receiver that minds the Idempotency-Key would carry them out."""
        return list({call.key: call.name for call in self.calls if call.is_write}.values())

    async def _handle(self, request):
        call = Call(request.method, request.raw_path, dict(request.headers), json.loads(await request.read() or "null"))
        response = self.before(call)
        if response is None:
            self.calls.append(call)
            answers = self.answers[call.name]
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            answer = answer(call) if callable(answer) else answer
            response = Response(answer) if isinstance(answer, int) else Response(**vars(answer))
            self.after(call, response)
        if response.lost:
            request.transport.abort()
        return web.json_response(response.body, status=response.status, headers=response.headers)


def freeze(harness, after=0, minutes=None, **tags):
    """Straight into the store, so that nothing is woken: the engine has to notice by itself."""
    now, store = harness.clock.now(), harness.services.run_store.store
    starts, by = now + timedelta(minutes=after), Caller(id="ops", name="Ops")
    until = starts + timedelta(minutes=minutes) if minutes else None
    held = Freeze(id="sale", reason="The sale", starts=starts, until=until, tags=tags, by=by, created_at=now)
    item = store.get(records.FREEZES)
    store.commit([Write(records.FREEZES, records.encode(Freezes(current=[held])), item and item.version)])
    return held


def thaw(harness):
    store = harness.services.run_store.store
    store.commit([Write(records.FREEZES, records.encode(Freezes()), store.get(records.FREEZES).version)])
