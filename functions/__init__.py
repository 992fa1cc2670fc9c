"""Lambda's entry points."""

import os
from pathlib import Path

# The build and the deploy each choose one, and a mismatch would show only as a missing module.
_record = Path(__file__).with_name("architecture")
_machine = os.uname().machine.replace("aarch64", "arm64")
if _record.exists() and (_built_for := _record.read_text()) != _machine:
    raise ImportError(
        f"this bundle was built for {_built_for}, and runs on {_machine}: build with "
        f"ARCHITECTURE={_machine}, or deploy with Architecture={_built_for}"
    )
