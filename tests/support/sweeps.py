"""What a fault sweep holds any runbook to."""

from tests.support.worlds import differences

_VOLATILE = {"etag", "eTag"}


def changes_in_azure(night):
    """The paths at which Azure now differs from how the night found it."""
    night.wait(minutes=5)
    night.cloud.catch_up()
    before, after = (
        {body["id"].lower(): body for body in document["arm"]} for document in (night.before, night.world.document())
    )
    return [path for path in differences(before, after) if path.rsplit("/", 1)[1] not in _VOLATILE]


def changing_calls(night):
    """The writes that took effect, less the two POSTs that only ask."""
    asking = ("/validateMoveResources", "/backendhealth")
    return [call for call in night.writes if call.status < 300 and not call.path.endswith(asking)]


def holds_nothing(night):
    store = night.services.ledger.store
    return store.scan("lock:") == store.scan("claim:") == []
