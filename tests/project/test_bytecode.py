import os
import subprocess
import sys

SCRIPT = """
from agentvisor.project import bytecode

bytecode.write_only_for_installed_packages()
import edited.module, installed.module
"""


def test_only_an_installed_package_gets_bytecode(tmp_path):
    packages = [tmp_path / "edited", tmp_path / ".venv/site-packages/installed"]
    for package in packages:
        package.mkdir(parents=True)
        (package / "module.py").touch()
    path = os.pathsep.join(str(package.parent) for package in packages)
    env = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}

    subprocess.run([sys.executable, "-c", SCRIPT], env=env, check=True)

    assert [file.parts[-3] for file in tmp_path.rglob("*.pyc")] == ["installed"]
