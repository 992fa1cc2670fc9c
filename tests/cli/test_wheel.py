import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_the_whole_package_and_its_command(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")

    assert files_in(tmp_path / "site/agentvisor") == files_in(ROOT / "agentvisor")
    [entry_points] = tmp_path.glob("site/agentvisor_serverless-*/entry_points.txt")
    assert "agentvisor = agentvisor.cli:main" in entry_points.read_text()


def files_in(folder):
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {path for path in paths if path.suffix != ".pyc" and path.name != ".DS_Store"}
