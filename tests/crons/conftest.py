from tests.workflow.conftest import configure, harness

__all__ = ["configure", "harness"]
