"""The plain chat, with a real agent's imports inside its node."""

from plain import answer, chat


def import_and_answer(state):
    import langchain.agents  # noqa: F401
    import langchain_anthropic  # noqa: F401
    import langchain_openai  # noqa: F401

    return answer(state)


graph = chat(import_and_answer)
