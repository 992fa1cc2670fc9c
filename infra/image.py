"""For an agent too large for a zip: a Docker context, and the template that deploys it."""

import json
import shutil
from typing import Any

import yaml

from infra import bundles
from infra.interpreter import VERSION
from infra.packages import ROOT

_DOCKERFILE = f"""\
FROM public.ecr.aws/lambda/python:{VERSION}
COPY bundle/ /var/task/
CMD ["functions.guest.handler"]
"""


def context(build: bundles.Build) -> None:
    guest = build.folder / "guest"
    shutil.rmtree(guest, ignore_errors=True)
    bundles.unlimited_guest(build._replace(folder=guest / "bundle"))
    (guest / "Dockerfile").write_text(_DOCKERFILE)
    (build.folder / "template.json").write_text(json.dumps(template(), indent=2))


def template() -> dict[str, Any]:
    """`template.yaml` with an image for a guest. SAM cannot choose that by a parameter."""
    text = (ROOT / "template.yaml").read_text()
    # A change of package type replaces the function, which CloudFormation does only to a new name.
    for ending in ("\n", '"'):
        text = text.replace("StackName}-guest" + ending, "StackName}-guest-image" + ending)
    document: dict[str, Any] = yaml.load(text, _Loader)
    resources, shared = document["Resources"], document["Globals"]["Function"]
    del shared["CodeUri"]
    zip_only = {"Runtime": shared.pop("Runtime"), "CodeUri": str(ROOT / "infra")}
    resources["RuntimeLayer"]["Properties"]["ContentUri"] = zip_only["CodeUri"]
    guest = resources["GuestFunction"]
    guest["Metadata"] = {"DockerContext": "guest", "Dockerfile": "Dockerfile"}
    guest["Properties"]["PackageType"] = "Image"
    del guest["Properties"]["Handler"]
    for resource in resources.values():
        if resource["Type"] == "AWS::Serverless::Function" and resource is not guest:
            resource["Properties"] |= zip_only
    return document


class _Loader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as `!Ref`, into their long ones."""

    def intrinsic(self, name: str, node: yaml.Node) -> dict[str, Any]:
        value = self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value
        if name == "GetAtt":
            return {"Fn::GetAtt": node.value.split(".", 1)}
        return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}


yaml.add_multi_constructor("!", _Loader.intrinsic, _Loader)
