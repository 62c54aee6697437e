import pytest
from hypothesis import HealthCheck, settings

from repro.measuring.cards import Card
from repro.measuring.devices import standin
from repro.sizes import MIB

# Property tests get the same examples in every run, and none fails because the machine is busy.
settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """Gives new processes a stand-in driver with a card of each size."""

    def install(*sizes_mib):
        cards = [Card("Test card", size * MIB, (8, 0), 8) for size in sizes_mib]
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for name, value in standin.install_driver(tmp_path / "driver", cards).items():
            monkeypatch.setenv(name, value)

    return install
