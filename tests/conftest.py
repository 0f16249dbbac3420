import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **COMMON)
settings.register_profile("long", max_examples=1000, **COMMON)
settings.load_profile(os.environ.get("GRAPHKNN_HYPOTHESIS", "quick"))


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("GRAPHKNN_DATA"):
        pytest.skip("GRAPHKNN_DATA is not set")
    return Path(os.environ["GRAPHKNN_DATA"])
