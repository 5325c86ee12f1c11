from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def classic():
    """The folder of classic data sets, most of which we may not distribute."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "classic"
    if not folder.exists():
        pytest.skip("the classic data sets are not at hand")
    return folder
