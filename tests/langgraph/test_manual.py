import re
from pathlib import Path

from tests.langgraph.graphs import on

PAGE = Path(__file__).parents[2] / "docs" / "checkpointer.md"


def test_the_pages_examples_run(saver, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_THREAD_ID", "order-17")
    scope = {}

    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, scope)
    scope["graph"].checkpointer.close()

    assert saver.get(on("order-17"))["channel_values"]["log"] == ["hi", "hello"] * 2
