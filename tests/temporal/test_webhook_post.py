"""One delivery, to a receiver on loopback that misbehaves."""

import logging
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest
import trustme

from agentvisor.local.ports import LOOPBACK
from agentvisor.temporal.worker.webhooks import post


@contextmanager
def receiver(answer, tls=None):
    """Sends `answer`, and then a byte every 10 ms for as long as the caller stays."""
    done = threading.Event()

    def serve():
        with (
            suppress(OSError),
            listener.accept()[0] as plain,
            tls.wrap_socket(plain, server_side=True) if tls else plain as connection,
        ):
            connection.recv(2**16)
            connection.sendall(answer)
            while not done.wait(0.01):
                connection.sendall(b"x")

    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://{LOOPBACK}:{listener.getsockname()[1]}/?token=t0ken"
        finally:
            done.set()


def test_headers_that_trickle_in_run_out_of_time():
    with receiver(b"HTTP/1.1 200 OK\r\nX-Slow: ") as url, pytest.raises(TimeoutError):
        post(url, {}, b"{}", seconds=0.3)


def test_no_body_is_awaited_no_proxy_used_and_no_url_logged(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("no_proxy", "")
    with receiver(b"HTTP/1.1 200 OK\r\n\r\n") as url, receiver(b"HTTP/1.1 502 \r\n\r\n") as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        assert post(url, {}, b"{}", seconds=60) == 200
    assert "t0ken" not in caplog.text


def test_a_certificate_is_checked_against_the_machines_authorities(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    answer = b"HTTP/1.1 204 No Content\r\n\r\n"
    with receiver(answer, tls) as url, pytest.raises(httpx.ConnectError, match="CERTIFICATE"):
        post(url, {}, b"{}", seconds=60)

    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with receiver(answer, tls) as url:
        assert post(url, {}, b"{}", seconds=60) == 204
