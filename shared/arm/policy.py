"""The Azure Policy assignments over a resource, and the rules in them whose effect is to deny."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from shared.arm.cache import ArmCache
from shared.arm.client import Json
from shared.arm.policy_rules import resolved
from shared.arm.views import Resource, View, extension_scope
from shared.models.resource_id import same, within

_PROVIDER = "providers/Microsoft.Authorization"


class Parameter(View):
    value: Any = None
    default_value: Any = None


class Member(View):
    """A definition with values for its parameters, in an initiative or in an assignment."""

    policy_definition_id: str = ""
    policy_definition_reference_id: str = ""
    parameters: dict[str, Parameter] = {}


class Override(View):
    kind: str = "policyEffect"
    value: str = ""
    selectors: list[Json] = []


class Assignment(Resource, Member):
    enforcement_mode: str = "Default"
    not_scopes: list[str] = []
    overrides: list[Override] = []
    resource_selectors: list[Json] = []

    def covers(self, resource: str) -> bool:
        """Which management groups are above a subscription is not known, so one that is left out is passed over."""
        left_out = any(within(resource, scope) for scope in self.not_scopes if within(scope, "/subscriptions"))
        return same(self.enforcement_mode, "Default") and within(resource, extension_scope(self.id)) and not left_out

    def effect_for(self, member: Member) -> str | None:
        for override in (found for found in self.overrides if same(found.kind, "policyEffect")):
            named = [name for selector in override.selectors for name in selector.get("in") or []]
            if not override.selectors or any(same(name, member.policy_definition_reference_id) for name in named):
                return override.value
        return None


class Then(View):
    effect: str = ""


class PolicyRule(View):
    condition: Json = Field({}, alias="if")
    then: Then = Then()


class Definition(Resource):
    mode: str = "Indexed"
    policy_type: str = "Custom"
    parameters: dict[str, Parameter] = {}
    policy_rule: PolicyRule = PolicyRule()
    policy_definitions: list[Member] = []
    display_name: str = ""

    @property
    def title(self) -> str:
        return repr(self.display_name or self.name)


class Exemption(Resource):
    policy_assignment_id: str = ""
    policy_definition_reference_ids: list[str] = []
    expires_on: datetime | None = None


@dataclass(frozen=True)
class DenyRule:
    definition: Definition
    parameters: dict[str, Any]
    # Its id within an initiative.
    reference: str


def assignments(arm_cache: ArmCache, subscription: str) -> list[Assignment]:
    """At, above and below the subscription."""
    return arm_cache.all(Assignment, f"/subscriptions/{subscription}/{_PROVIDER}/policyAssignments")


def exemptions(arm_cache: ArmCache, subscription: str) -> list[Exemption]:
    return arm_cache.all(Exemption, f"/subscriptions/{subscription}/{_PROVIDER}/policyExemptions")


def is_exempt(exemption: Exemption, assignment: Assignment, rule: DenyRule, resource: str, until: datetime) -> bool:
    references, ends = exemption.policy_definition_reference_ids, exemption.expires_on
    return (
        same(exemption.policy_assignment_id, assignment.id)
        and within(resource, extension_scope(exemption.id))
        and (not references or any(same(found, rule.reference) for found in references))
        and (ends is None or ends.replace(tzinfo=ends.tzinfo or UTC) > until)
    )


def definitions_in(arm_cache: ArmCache, assignment: Assignment) -> Iterator[tuple[Member, Definition, dict[str, Any]]]:
    """What is assigned, and of an initiative's hundreds of members only those that could deny, with their values."""
    assigned = arm_cache.get(Definition, assignment.policy_definition_id)
    values = _values(assigned, assignment, {})
    yield assignment, assigned, values
    for member in assigned.policy_definitions:
        passed = (resolved(found.value, values) for name, found in member.parameters.items() if same(name, "effect"))
        effect = assignment.effect_for(member) or next(passed, None)
        # Microsoft's own initiatives only audit, unless they are told to deny.
        if same(str(effect), "deny") or (effect is None and same(assigned.policy_type, "Custom")):
            definition = arm_cache.get(Definition, member.policy_definition_id)
            yield member, definition, _values(definition, member, values)


def deny_rules(arm_cache: ArmCache, assignment: Assignment) -> Iterator[DenyRule]:
    for member, definition, values in definitions_in(arm_cache, assignment):
        rule = definition.policy_rule
        effect = assignment.effect_for(member) or resolved(rule.then.effect, values)
        # The other modes are about what is inside a resource, such as a cluster's pods.
        if same(str(effect), "deny") and rule.condition and definition.mode.lower() in {"all", "indexed"}:
            yield DenyRule(definition, values, member.policy_definition_reference_id)


def _values(definition: Definition, member: Member, outer: dict[str, Any]) -> dict[str, Any]:
    defaults = {name.lower(): found.default_value for name, found in definition.parameters.items()}
    return defaults | {name.lower(): resolved(found.value, outer) for name, found in member.parameters.items()}
