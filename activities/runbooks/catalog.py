"""Every runbook. Adding one is a line here."""

from typing import Any

from activities.kit.runbook import Runbook
from activities.kit.step import KINDS
from activities.runbooks.blue_green.runbook import RUNBOOK as BLUE_GREEN
from activities.runbooks.capsule_upgrade.runbook import RUNBOOK as CAPSULE_UPGRADE
from activities.runbooks.cluster_upgrade.runbook import RUNBOOK as CLUSTER_UPGRADE
from activities.runbooks.cni_overlay.runbook import RUNBOOK as CNI_OVERLAY
from activities.runbooks.enable_agic.runbook import RUNBOOK as ENABLE_AGIC
from activities.runbooks.protect_public_ip.runbook import RUNBOOK as PROTECT_PUBLIC_IP
from activities.runbooks.vnet_integration.cleanup.runbook import RUNBOOK as VNET_INTEGRATION_CLEANUP
from activities.runbooks.vnet_integration.runbook import RUNBOOK as VNET_INTEGRATION
from shared.models.failure import BadInput

_ALL: list[Runbook[Any, Any]] = [
    VNET_INTEGRATION,
    VNET_INTEGRATION_CLEANUP,
    CLUSTER_UPGRADE,
    BLUE_GREEN,
    CNI_OVERLAY,
    PROTECT_PUBLIC_IP,
    ENABLE_AGIC,
    CAPSULE_UPGRADE,
]

RUNBOOKS = {runbook.name: runbook for runbook in _ALL}
STEP_KINDS = KINDS


def find_runbook(name: str) -> Runbook[Any, Any]:
    if name not in RUNBOOKS:
        raise BadInput(f"There is no runbook {name[:100]!r}. There are: {', '.join(RUNBOOKS)}.")
    return RUNBOOKS[name]
