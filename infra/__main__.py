import sys
from collections.abc import Callable
from pathlib import Path

import click

from agentvisor.model.errors import ConfigError
from infra import bundles, image
from infra.packages import PLATFORMS, ROOT

_BUILDERS: dict[str, Callable[[bundles.Build], None]] = {
    "layer": bundles.layer,
    "entry": bundles.entry,
    "api": bundles.api,
    "guest": bundles.guest,
    "image": image.context,
}


@click.command()
@click.argument("kind", type=click.Choice(list(_BUILDERS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--agent-dir",
    envvar="AGENT_DIR",
    show_envvar=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=ROOT / "agentvisor/local/starter",
)
@click.option(
    "--architecture",
    envvar="ARCHITECTURE",
    show_envvar=True,
    type=click.Choice(list(PLATFORMS)),
    default="arm64",
)
def main(kind: str, folder: Path, agent_dir: Path, architecture: str) -> None:
    """Assemble one bundle in FOLDER."""
    try:
        _BUILDERS[kind](bundles.Build(folder.resolve(), agent_dir.resolve(), architecture))
    except ConfigError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
