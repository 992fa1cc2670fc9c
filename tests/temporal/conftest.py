from tests.workflow.conftest import configure, plane

__all__ = ["configure", "plane"]
