import dask
import pytest


@pytest.fixture(autouse=True)
def _one_thread(request):
    """Tests that ask for no cluster run their tasks in order, in this process."""
    with dask.config.set({} if "client" in request.fixturenames else {"scheduler": "synchronous"}):
        yield
