"""Typed, read-only views of ARM bodies. They ignore what they do not know, so no write is built from one."""

from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from shared.models.failure import CutoverError, explain
from shared.models.resource_id import ResourceId, last_segment, within

Network = IPv4Network | IPv6Network


class View(BaseModel):
    model_config = ConfigDict(
        frozen=True, alias_generator=lambda name: to_camel(name).lower(), coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, body: Any) -> Any:
        """Lifts `properties`, drops nulls, and folds case: `vnetSubnetID` has had several spellings."""
        if not isinstance(body, dict):
            return body
        inner = body.get("properties")
        merged = body | inner if isinstance(inner, dict) else body
        return {str(name).lower(): value for name, value in merged.items() if value is not None}

    @classmethod
    def of(cls, body: Any) -> Self:
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            message = f"The description of a {cls.__name__} is not as expected: {explain(error)}"
            raise CutoverError.of("UnexpectedBody", message) from None


class Reference(View):
    id: str = ""


class Named(View):
    name: str = ""


class Switch(View):
    enabled: bool = False


class Provisioned(View):
    provisioning_state: str = "Succeeded"

    @property
    def busy(self) -> bool:
        return self.provisioning_state.lower() not in {"succeeded", "failed", "canceled"}

    @property
    def succeeded(self) -> bool:
        return self.provisioning_state.lower() == "succeeded"


class Resource(Provisioned):
    id: str
    location: str = ""
    tags: dict[str, str | None] = {}
    _body: dict[str, Any]

    @field_validator("tags", mode="before")
    @classmethod
    def _as_text(cls, tags: Any) -> Any:
        """In a world written by hand, `terraform: true` arrives as a flag."""
        if not isinstance(tags, dict):
            return tags
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in tags.items()}

    @classmethod
    def of(cls, body: Any) -> Self:
        view = super().of(body)
        view._body = body
        return view

    @property
    def body(self) -> dict[str, Any]:
        """Exactly as Azure sent it. A write starts from a copy of this."""
        return self._body

    @property
    def ref(self) -> ResourceId:
        return ResourceId.parse(self.id)

    @property
    def name(self) -> str:
        return last_segment(self.id)

    def tag(self, name: str) -> str | None:
        return next((value for key, value in self.tags.items() if key.lower() == name.lower()), None)


class Identity(Resource):
    principal_id: str = ""


class RoleAssignment(View):
    id: str
    principal_id: str
    role_definition_id: str
    scope: str = ""
    condition: str | None = None
    created_on: datetime | None = None

    @property
    def role(self) -> str:
        return last_segment(self.role_definition_id).lower()

    @property
    def at(self) -> str:
        return self.scope or extension_scope(self.id)


class Lock(Resource):
    level: str

    @property
    def at(self) -> str:
        return extension_scope(self.id)

    def covers(self, resource: str) -> bool:
        return within(resource, self.at)

    def is_in_or_over(self, group: str) -> bool:
        return self.covers(group) or within(self.at, group)

    def __str__(self) -> str:
        return f"lock {self.name} on {last_segment(self.at)}"


class Permission(View):
    actions: list[str] = []
    not_actions: list[str] = []
    data_actions: list[str] = []
    not_data_actions: list[str] = []

    def allows(self, action: str) -> bool:
        """`notActions` subtract from their own role only. They deny nothing that another role gives."""
        return _matches(action, self.actions) and not _matches(action, self.not_actions)

    def allows_data(self, action: str) -> bool:
        return _matches(action, self.data_actions) and not _matches(action, self.not_data_actions)


def _matches(action: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)


def extension_scope(resource: str) -> str:
    return resource[: resource.lower().rfind("/providers/microsoft.authorization/")] or "/"


def networks(prefixes: list[str | None]) -> list[Network]:
    try:
        return list(dict.fromkeys(ip_network(prefix, strict=False) for prefix in prefixes if prefix))
    except ValueError as error:
        raise CutoverError.of("UnexpectedBody", f"A range is not as expected: {error}") from None


def ipv4(ranges: Iterable[Network]) -> list[IPv4Network]:
    return [found for found in ranges if isinstance(found, IPv4Network)]
