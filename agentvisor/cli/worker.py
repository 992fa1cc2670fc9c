"""`agentvisor worker`."""

import click


@click.command()
def worker() -> None:
    """Run the Temporal worker until it is stopped.

    It reads agentvisor.toml and the AGENTVISOR_* and TEMPORAL_* variables.
    """
    from agentvisor.control.worker import serve
    from agentvisor.environment import load_settings

    serve(load_settings())
