"""The plain chat, with a real agent's imports."""

import langchain.agents  # noqa: F401
import langchain_anthropic  # noqa: F401
import langchain_openai  # noqa: F401
from plain import answer, chat

graph = chat(answer)
