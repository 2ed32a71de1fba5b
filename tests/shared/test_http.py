import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
import trustme
from aiohttp import web

from aks_cutover.listener import Listener
from shared import http


async def hello(request):
    return web.Response(text="hello")


@pytest.mark.parametrize("setting", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_company_ca_is_trusted_wherever_the_system_keeps_it(tmp_path, monkeypatch, setting):
    company, tls, listener = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Listener()
    company.issue_cert("127.0.0.1").configure_cert(tls)
    trustme.CA().cert_pem.write_to_path(tmp_path / "system")
    company.cert_pem.write_to_path(tmp_path / "company.pem")
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system"))
    # The roots that requests brings count only with `proxied`.
    monkeypatch.setattr("requests.adapters.DEFAULT_CA_BUNDLE_PATH", str(tmp_path / "company.pem"))
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    listener.start(hello, tls)
    url = f"https://127.0.0.1:{listener.port}/"
    try:
        with pytest.raises(http.NoAnswer, match="SSLError"):
            http.get(url, 10)
        assert http.get(url, 10, proxied=True).body == b"hello"
        monkeypatch.setenv(setting, str(tmp_path / "company.pem" if setting == "SSL_CERT_FILE" else tmp_path))

        assert http.get(url, 10).body == b"hello"
    finally:
        listener.close()


def test_a_request_ends_though_its_headers_never_do():
    def trickle():
        with suppress(OSError), server.accept()[0] as client:
            while not ended.wait(0.05):
                client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        ended = threading.Event()
        threading.Thread(target=trickle, daemon=True).start()
        with pytest.raises(http.NoAnswer, match="Timeout"):
            http.get(f"http://127.0.0.1:{server.getsockname()[1]}/", 0, seconds=0.3)
        ended.set()
