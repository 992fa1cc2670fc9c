"""A key or token reaches the API that `--url` names, and nobody else."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from agentvisor.cli import main
from agentvisor.local.ports import LOOPBACK


class Guarded(BaseHTTPRequestHandler):
    """Sends a caller that it knows on to a stored copy, as the API does for a large response."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        known = self._credential() in ("right", "Bearer right")
        self._reply(303 if known and self.path == "/v1/threads/search" else 401, b"")

    def do_GET(self):
        self._reply(400 if self._credential() else 200, b"[]")

    def _credential(self):
        return self.headers["x-api-key"] or self.headers["Authorization"]

    def _reply(self, status, body):
        self.send_response(status)
        self.send_header("Location", f"http://{LOOPBACK}:{self.server.server_port}/copy")
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize("option", ["--key", "--token"])
@pytest.mark.parametrize(("credential", "status"), [("right", 0), ("wrong", 7)])
def test_a_credential_goes_to_the_api_alone(option, credential, status, monkeypatch):
    monkeypatch.setenv("no_proxy", LOOPBACK)
    with HTTPServer((LOOPBACK, 0), Guarded) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://{LOOPBACK}:{server.server_port}/v1"
        result = CliRunner().invoke(main, ["threads", "--url", url, option, credential])
        server.shutdown()
    assert result.exit_code == status, result.output
