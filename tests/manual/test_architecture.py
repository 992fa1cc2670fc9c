import re
import tomllib

from tests.manual.pages import ROOT


def test_the_table_of_packages_has_every_layer_in_order():
    """`make lint` holds the layers to the tree."""
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = reversed(contracts["contracts"][0]["layers"])
    depths = {name: depth for depth, layer in enumerate(layers) for name in layer.split(" | ")}
    page = (ROOT / "docs/internals/architecture.md").read_text()
    table = page.partition("| Under `agentvisor/` |")[2].partition("\n\n")[0]
    listed = re.findall(r"`(\w+)", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))

    assert sorted(listed) == sorted(depths)
    assert listed == sorted(listed, key=depths.get)
