"""`agentvisor init` and `agentvisor completion`."""

import shlex
from pathlib import Path

import click

from agentvisor.cli.terminal import say

_STARTER = Path(__file__).parents[1] / "local/starter"
_FIRST_STEPS = """
  agentvisor dev
  agentvisor run refund '{"order": "17", "amount": 250}' --thread order-17   # in another terminal
  agentvisor approve order-17"""


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Start a small project that `dev` runs at once."""
    files = sorted(path for path in _STARTER.iterdir() if path.is_file())
    if taken := [file.name for file in files if (folder / file.name).exists()]:
        raise click.ClickException(f"{folder} already has {', '.join(taken)}; nothing was written")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            (folder / file.name).write_bytes(file.read_bytes())
    except OSError as error:
        raise click.ClickException(f"cannot write in {folder}: {error.strerror}") from None
    say(f"Wrote {', '.join(file.name for file in files)}. Next:")
    enter = "" if folder.resolve() == Path.cwd() else f"\n  cd {shlex.quote(str(folder))}"
    click.echo(enter + _FIRST_STEPS)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and thread ids.

    \b
    bash, zsh: eval "$(agentvisor completion bash)"
    fish:      agentvisor completion fish | source
    """
    from click.shell_completion import shell_complete

    main = context.find_root().command
    shell_complete(main, {}, "agentvisor", "_AGENTVISOR_COMPLETE", f"{shell}_source")
