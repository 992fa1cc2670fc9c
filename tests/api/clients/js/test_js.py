import subprocess
from pathlib import Path


def test_the_javascript_client(stack, buffered_url):
    command = ["node", Path(__file__).with_name("client.js"), stack.url, buffered_url]
    script = subprocess.run(command, capture_output=True, text=True)

    assert script.returncode == 0, script.stdout + script.stderr
    assert script.stdout.split() == ["streamed", "buffered"]
