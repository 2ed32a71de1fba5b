"""What every runbook's parameters have in common."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel

from activities.kit.gate_definitions import Gates
from shared.models.failure import BadInput
from shared.models.owner import Owner
from shared.models.requests import LeftOutIfEmpty
from shared.models.resource_id import ResourceId


class BadParameter(BadInput):
    def __init__(self, message: str, names: list[str]) -> None:
        super().__init__(message)
        # The first parameter at fault, unless the fault lies between several.
        self.names = names


def id_of(resource_type: str) -> AfterValidator:
    return AfterValidator(lambda text: ResourceId.parse(text, resource_type).text)


class Parameters(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    managed_by: Owner | None = None
    """The cluster's owner: none, terraform, bicep, external or appbox. It has to be declared: here, by the cluster's
    tag cutover-managed-by, or by a tag that the site file maps."""
    gates: Annotated[Gates, LeftOutIfEmpty] = ()

    # What a plan or a run cannot do without. A survey can, since it covers many clusters.
    required: ClassVar[tuple[str, ...]] = ()
    # Otherwise the kit reads the gates after the verification.
    reads_its_own_gates: ClassVar[bool] = False

    @classmethod
    def describe(cls, name: str) -> str:
        return " ".join((cls.model_fields[name].description or "").split())

    def require_parameters(self) -> None:
        for name in self.required:
            if getattr(self, name) is None:
                raise BadInput(f"The parameter {name} is required. {self.describe(name)}")
