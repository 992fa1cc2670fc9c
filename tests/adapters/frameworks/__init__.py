"""Agents on Strands, Google ADK and CrewAI. `make test-frameworks` installs those."""

QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
}
"""Set before any of them is imported."""


def kept_in(folder):
    """Or CrewAI would write in the home directory."""
    return {"CREWAI_STORAGE_DIR": str(folder), "XDG_DATA_HOME": str(folder)}
