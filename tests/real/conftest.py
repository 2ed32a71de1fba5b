import pytest

from aks_cutover.simulator import tokens
from aks_cutover.simulator.control_plane.plane import ControlPlane


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """A real control plane that takes the app's Entra token, as a member of the group `platform`."""
    entra = tokens.issue(tokens.AKS_AUDIENCE, tokens.APP_OBJECT_ID)
    with ControlPlane(tmp_path_factory.mktemp("plane"), {entra: "platform"}) as started:
        yield started
