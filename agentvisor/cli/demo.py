"""`agentvisor demo`."""

import signal

import click


@click.command()
def demo() -> None:
    """Watch an agent survive a kill, sleep at an approval, and finish.

    Needs no model key and no AWS account, and leaves nothing behind.
    """
    from rich.console import Console

    from agentvisor.local.demo.story import tell_story

    # Unwind as Ctrl-C does, so that the stack is stopped and its folder removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tell_story(Console(highlight=False))
    finally:
        signal.signal(signal.SIGTERM, previous)
