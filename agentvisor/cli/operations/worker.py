"""`agentvisor worker`."""

import click

from agentvisor.cli.operations.stack_option import stack_option


@click.command()
@stack_option()
def worker(stack: str | None) -> None:
    """Run the Temporal worker until it is stopped.

    It reads agentvisor.toml and the AGENTVISOR_* and TEMPORAL_* variables.
    """
    from agentvisor.environment import load_settings
    from agentvisor.worker.worker import serve

    serve(load_settings())
