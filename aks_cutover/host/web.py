"""Puts the host's routes on a loopback port."""

import asyncio
import json

from aiohttp import web

from aks_cutover.host.host import Host
from aks_cutover.host.routes import dispatch, refuse
from aks_cutover.listener import Handler
from triggers.problems import MAX_BODY_BYTES, Problem

_LOOPBACK_NAMES = {"127.0.0.1", "localhost"}


def handler_for(host: Host, *, simulated: bool) -> Handler:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        body = await _bounded_body(request)
        # A web page can make its own name resolve to 127.0.0.1, but its requests still carry that name.
        if request.headers.get("Host", "localhost").partition(":")[0].lower() in _LOOPBACK_NAMES:
            url = f"http://{request.host}{request.raw_path}"
            answer = await asyncio.to_thread(dispatch, host, request.method, url, dict(request.headers), body)
        else:
            answer = refuse(Problem(403, "This server answers only as 127.0.0.1 or localhost."))
        body = answer.body
        # The app cannot know, so the host says it.
        if simulated and answer.headers.get("content-type") == "application/json":
            body = json.dumps(answer.json() | {"simulated": True}).encode()
        return web.Response(status=answer.status, body=body, headers=answer.headers)

    return handle


async def _bounded_body(request: web.BaseRequest) -> bytes:
    """Keeps just enough of an oversized body for the app to refuse it."""
    try:
        return await request.content.readexactly(MAX_BODY_BYTES + 1)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
