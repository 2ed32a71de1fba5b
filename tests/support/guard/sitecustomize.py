"""Refuses every connection, listener and name look-up that is not on loopback.

conftest imports it, and puts this folder on PYTHONPATH so that every Python that a test starts loads it too.
"""

import ipaddress
import sys


class LeftLoopback(BaseException):
    """Not an Exception, so that no retry loop can swallow it."""


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(event, arguments):
    if event in {"socket.connect", "socket.bind", "socket.sendto"} and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in {"socket.getaddrinfo", "socket.gethostbyname"}:
        host = arguments[0]
    else:
        return
    if not is_loopback(host):
        raise LeftLoopback(f"{event} {host!r}")


sys.addaudithook(guard)
