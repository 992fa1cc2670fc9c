"""Questions and conversations of agents that are not graphs, on the real frameworks."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.adapters import frameworks
from tests.adapters.agent_driver import AgentDriver, stack_for
from tests.api.console.helpers import button, finished, open_card, visit

PYTHON = Path(__file__).parents[3] / ".tools/frameworks/bin/python"


@pytest.mark.parametrize(
    ("framework", "agent", "asks", "tab"),
    [
        ("strands", "strands", "pay?", "conversation"),
        ("adk", "adk", "pay", "conversation"),
        ("crewai", "crew", "draft of refund", "state"),
    ],
)
def test_a_question_is_answered_and_its_work_read(new_page, tmp_path, framework, agent, asks, tab):
    stack = stack_for(tmp_path, Path(frameworks.__file__).with_name("projects") / framework)
    stack.python = str(PYTHON)
    stack.extra_env |= frameworks.QUIET | frameworks.kept_in(tmp_path)
    with stack:
        driver, page = AgentDriver(stack, agent), new_page(stack.url)
        driver.order("refund")
        card = open_card(page, driver)
        expect(card).to_contain_text(asks)
        button(card, "Approve").click()
        expect(card).to_contain_text("The agent used your answer.")
        finished(driver)
        assert driver.steps() == ["research", "draft", "pay"]
        visit(page, driver, f"?tab={tab}")
        expect(page.locator(".pane")).to_contain_text("pay of refund")
        page.close()
