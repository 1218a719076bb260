import pytest
from gocean_support import Builds, Ocean


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory.mktemp("builds"))


@pytest.fixture
def ocean(tmp_path, builds):
    """Make an Ocean from an algorithm's statements and the kernels that they use."""
    return lambda statements, *kernels: Ocean(tmp_path, builds, statements, kernels)
