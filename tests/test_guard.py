"""The audit events are raised by hand, so that these tests themselves connect to nothing."""

import subprocess
import sys

import pytest

from tests.support.guard.sitecustomize import LeftLoopback


@pytest.mark.parametrize(
    ("event", "arguments"),
    [
        ("socket.connect", (None, ("192.0.2.1", 443))),
        ("socket.bind", (None, ("0.0.0.0", 0))),
        ("socket.getaddrinfo", ("azure.invalid", 443, 0, 0, 0)),
    ],
)
def test_the_guard_refuses_what_is_not_loopback(event, arguments):
    with pytest.raises(LeftLoopback):
        sys.audit(event, *arguments)


def test_the_guard_is_in_the_processes_that_tests_start():
    code = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 443))"

    assert "LeftLoopback" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
