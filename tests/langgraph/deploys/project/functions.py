"""Plain functions in two releases."""

from agents import by_release

from agentvisor import checkpoint


def function_unchanged(given):
    return {"log": [checkpoint.ask("Refund?"), by_release("pay", "pay anew")]}


def function_preceded(given):
    checkpoint.save("release", by_release(1, 2))
    questions = by_release(["Refund?"], ["Close the account?", "Refund?"])
    return {"log": [{question: checkpoint.ask(question) for question in questions}]}


def function_schema_changed(given):
    schema = {"type": by_release("string", ["string", "integer"])}
    return {"log": [checkpoint.ask("Sure?", schema=schema), checkpoint.ask("Refund?")]}


def function_silent(given):
    return {"log": [checkpoint.ask(question) for question in by_release(["Refund?"], [])]}
