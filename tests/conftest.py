import gc
import os
from contextlib import ExitStack
from pathlib import Path

import azure.identity
import pytest
from hypothesis import settings

from tests.support.guard import sitecustomize
from tests.support.harness import Harness
from tests.support.programs import azurite as start_azurite
from tests.support.team import Team
from tests.support.worlds import Shop

pytest_plugins = ["tests.support.real_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

REFERENCE_DATA = os.environ.get("CUTOVER_REFERENCE_DATA")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Also the variations that CI has no time for.")


def pytest_collection_modifyitems(config, items):
    left_out = [] if config.getoption("thorough") else [item for item in items if item.get_closest_marker("thorough")]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    # A control plane costs some CPU from its first test to the end of the run.
    items.sort(key=lambda item: bool({"shared_plane", "tenancy"} & set(item.fixturenames)))


def pytest_collection_finish():
    """What is loaded by now stays to the end, so the garbage collector need not go through it."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def sealed_environment(tmp_path_factory):
    """Nothing of the developer's own Azure, Kubernetes or settings reaches a test."""

    def forbidden(*arguments, **options):
        raise AssertionError("Tests never use an ambient credential")

    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("CUTOVER_", "AZURE", "WEBSITE_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / "no-kubeconfig"))
        patch.setenv("AZURE_CORE_COLLECT_TELEMETRY", "false")
        # The control planes' programs then spend less time collecting garbage.
        patch.setenv("GOGC", "300")
        patch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
        patch.setattr(azure.identity, "DefaultAzureCredential", forbidden)
        patch.setattr(azure.identity, "ManagedIdentityCredential", forbidden)
        yield


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def harness(shop):
    """Starts the app on a world. Call it once the test has finished editing `shop`."""
    with ExitStack() as stack:

        def begin(world=None, **options):
            stack.close()
            return stack.enter_context(Harness(world or shop, **options))

        yield begin


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path) as team:
        yield team


@pytest.fixture(scope="session")
def recorded():
    if not REFERENCE_DATA:
        pytest.skip("CUTOVER_REFERENCE_DATA does not name a folder of recorded Azure traffic")
    return Path(REFERENCE_DATA, "arm")


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    """A connection string."""
    with start_azurite(tmp_path_factory.mktemp("azurite")) as connection:
        yield connection
