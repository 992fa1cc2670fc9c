import pytest

from tests.maintenance.sample_threads import SampleThreads


@pytest.fixture
def configure(environment, monkeypatch):
    yards = []

    def configure(**settings):
        for name, value in {"storage_gc_grace": 0, **settings}.items():
            monkeypatch.setenv(f"AGENTVISOR_{name.upper()}", str(value))
        yards.append(SampleThreads().__enter__())
        return yards[-1]

    yield configure
    for samples in yards:
        samples.__exit__()


@pytest.fixture
def samples(configure):
    return configure()
