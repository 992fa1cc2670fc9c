import os
from pathlib import Path

from world import chain, step

if Path(os.environ["JOURNALS"], "bad-deploy").exists():
    raise RuntimeError("no such model")

graph = chain(one=step("one"))
