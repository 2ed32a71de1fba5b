"""What each of `doctor`'s checks comes to."""

from collections.abc import Callable

from pydantic import BaseModel

from shared.bugs import describe_bug
from shared.models.failure import CutoverError, redact
from shared.store.interface import StoreUnavailable

TIMED_OUT = "TurnTimedOut"
FIX_THE_STORE = (
    "Check the AzureWebJobsStorage settings, and that the app's identity has Storage Table Data Contributor on that "
    "account. A new role can take ten minutes to come into force."
)


class DoctorCheck(BaseModel):
    name: str
    ok: bool
    message: str
    # What to do. None if it is ok.
    fix: str | None = None


class Unwell(Exception):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


def examine(name: str, look: Callable[[], str], if_unreadable: str) -> DoctorCheck:
    """`look` says what it found in order, or raises. What could not be read is not ok."""
    try:
        return DoctorCheck(name=name, ok=True, message=look())
    except Unwell as error:
        message, fix = str(error), error.fix
    except CutoverError as error:
        message = str(error)
        advice = {"NotSignedIn": error.failure.by_hand, TIMED_OUT: "There was no time left. Run `doctor` again."}
        fix = advice.get(error.failure.code) or if_unreadable
    except StoreUnavailable as error:
        message, fix = str(error), FIX_THE_STORE
    except Exception as error:
        message, fix = describe_bug(error, f"the check {name}").message, "The log has the traceback. Please report it."
    return DoctorCheck(name=name, ok=False, message=redact(message), fix=fix)
