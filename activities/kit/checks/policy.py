"""Azure Policy judges what AKS writes in the node resource group too, and a start writes every scale set again."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from activities.kit.check import Findings, blocker, check, unread, warning
from activities.kit.checks.locks import planned_writes
from activities.kit.identities import tags_of_new_identity
from activities.kit.reading import attempt
from activities.kit.snapshot import ClusterSnapshot
from shared.arm import policy
from shared.arm.policy_rules import Subject, holds
from shared.models.failure import CutoverError
from shared.models.resource_id import CLUSTERS, IDENTITIES, same
from shared.text import some_of

_SCALE_SETS = "Microsoft.Compute/virtualMachineScaleSets"


class _Write(NamedTuple):
    what: str
    # The resource, or its group.
    scope: str
    subject: Subject


@check("policy-denies")
def policy_denies(snapshot: ClusterSnapshot) -> Findings:
    """An Azure Policy denies the cluster, a scale set or what the run makes. If it only may, it is a warning."""
    writes = list(_writes(snapshot))
    for assignment in policy.assignments(snapshot.arm, snapshot.cluster.ref.subscription) if writes else []:
        try:
            yield from _denials(snapshot, assignment, [write for write in writes if assignment.covers(write.scope)])
        except CutoverError as error:
            yield unread(f"policy assignment {assignment.name}", error.failure)


def _denials(snapshot: ClusterSnapshot, assignment: policy.Assignment, writes: list[_Write]) -> Findings:
    denied, doubted = dict[str, None](), dict[str, None]()
    for rule in policy.deny_rules(snapshot.arm, assignment) if writes else []:
        condition = rule.definition.policy_rule.condition
        # An indexed rule is about what has a location and tags.
        is_indexed = same(rule.definition.mode, "Indexed")
        for write in (write for write in writes if "location" in write.subject.fields or not is_indexed):
            answer = holds(condition, write.subject, rule.parameters)
            # A rule that cannot be judged is worth a word only if it is about this type of resource.
            is_about = write.subject.fields["type"].lower() in json.dumps([condition, rule.parameters]).lower()
            if (answer or (answer is None and is_about)) and not _is_exempt(snapshot, assignment, rule, write):
                told = denied if answer and not assignment.resource_selectors else doubted
                told[f"{rule.definition.title} on {write.what}"] = None
    subject, fix = f"policy assignment {assignment.name}", "Meet the policy, or get an exemption for the run."
    if denied:
        yield blocker(subject, f"It denies what AKS has to write: {some_of(list(denied))}.", fix)
    elif doubted:
        yield warning(subject, f"It may deny what has to be written: {some_of(list(doubted))}.", f"If it does: {fix}")


def _is_exempt(snapshot: ClusterSnapshot, assignment: policy.Assignment, rule: policy.DenyRule, write: _Write) -> bool:
    listed = policy.exemptions(snapshot.arm, snapshot.cluster.ref.subscription)
    return any(policy.is_exempt(found, assignment, rule, write.scope, snapshot.span.closes) for found in listed)


def _writes(snapshot: ClusterSnapshot) -> Iterator[_Write]:
    cluster = snapshot.cluster
    tags, place = {name: value or "" for name, value in cluster.tags.items()}, {"location": cluster.location}
    if snapshot.is_updated:
        yield _Write("the cluster", cluster.id, Subject(place | {"type": CLUSTERS, "name": cluster.name}, tags))
    planned = attempt(lambda: planned_writes(snapshot))
    for made, action in [] if planned.failure else planned.value:
        if action == "create" and "/providers/" in made:
            namespace, *path = made.rpartition("/providers/")[2].split("/")
            fields = {"type": "/".join([namespace, *path[::2]]), "name": path[-1]}
            is_identity = same(fields["type"], IDENTITIES)
            subject = Subject(place | fields, tags_of_new_identity(cluster)) if is_identity else Subject(fields, {})
            yield _Write(path[-1], made, subject)
    for old, pool in snapshot.renewals:
        size = {f"{_SCALE_SETS}/sku.name".lower(): pool.vm_size, "sku.name": pool.vm_size}
        # AKS hands the cluster's tags and the pool's down to the scale set.
        subject = Subject(place | size | {"type": _SCALE_SETS}, tags | pool.tags | {"aks-managed-poolName": pool.name})
        yield _Write(f"the scale set of {old.name}", cluster.node_group_id, subject)
