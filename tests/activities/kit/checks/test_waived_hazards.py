"""The checks and the simulator are written apart. Here each is held against the other."""

import pytest

from aks_cutover.simulator.world_file import parse_world
from tests.activities.kit.checks.test_cases import CASES
from tests.support.edits import edited
from tests.support.linked_worlds import quick

FAILING = [
    "local-data: a local volume",
    "local-data: replicas on the nodes",
    "local-data: a folder that has to exist",
    "local-data: an agent's",
    "local-data: an agent makes it on another pool",
    "local-data: a taint keeps the agent that makes it away",
    "policy-denies: identities",
    "webhook-blocks-drain: its pods cannot be made",
    "webhook-blocks-drain: scaled to nothing",
    "webhook-blocks-drain: uninstalled",
    "webhook-blocks-drain: down, and asked about evictions",
    "policy-denies: a list of types without subnets",
    "pinned-to-node: a host name",
    "pinned-to-node: a label from kubectl",
    "node-image-unavailable: Azure Linux 2.0",
    "webhook-blocks-start: its own pods",
    "webhook-blocks-start: a namespaced wildcard",
    "webhook-blocks-start: an unrelated condition",
    "webhook-blocks-start: Calico's pods",
    "webhook-blocks-start: definitions, on Overlay",
    "webhook-blocks-start: kubelets only are exempt",
    "policy-denies: everything does, from above",
    "nsg-blocks-nodes: only the nodes' own subnet",
    "nsg-blocks-nodes: an API's named port",
    "network-policy-blocks-api-server: an aggregated API",
    "node-egress-blocked: closed to the Internet",
    "reference-gone: the monitoring add-on's workspace",
    "key-unusable: expired",
    "policy-denies: scale sets need a tag",
    "surge-capacity: one vCPU short in the region",
    "surge-capacity: the pod subnet is full",
    "surge-capacity: too few SNAT ports",
]
SOUND = [
    "local-data: an Azure disk",
    "pinned-to-node: the pool's label",
    "local-data: an agent makes it",
    "local-data: a taint keeps the pod where it is made",
    "local-data: a volume of the node's time zones",
    "policy-denies: a rule with no mode is indexed",
    "local-data: the node's certificates",
    "local-data: a volume of the node's certificates",
    "webhook-blocks-drain: down, and about another group",
    "webhook-blocks-drain: written by hand, with no status",
    "policy-denies: the cluster has the tag",
    "webhook-blocks-drain: down, and about something else",
    "nodes-not-ready: parked",
    "webhook-blocks-start: its own and the system's are left out",
    "webhook-blocks-start: by a condition",
    "nsg-blocks-nodes: the whole VNet",
    "node-egress-blocked: but for HTTPS",
    "key-unusable: valid for years",
    "policy-denies: or exempt",
    "surge-capacity: it falls back to a reimage in place",
]
BY_NAME = {str(case): case for case in CASES}


@pytest.mark.parametrize("name", FAILING)
def test_a_waived_hazard_rehearses_as_the_failure_that_it_is(harness, name):
    app = harness(quick(edited(*BY_NAME[name].edits)))
    app.open(waivers={finding.check: "We know better" for finding in app.plan().obstacles()})

    run = app.play(app.id, apply=True)

    assert (run.plan.verdict, run.state) == ("ready", "needs_attention")


@pytest.mark.parametrize("name", SOUND)
def test_a_near_miss_rehearses_as_a_success(harness, name):
    run = harness(quick(edited(*BY_NAME[name].edits))).migrate()

    assert run.state == "succeeded", run.reason


@pytest.mark.parametrize(
    "name",
    [
        *FAILING,
        *SOUND,
        "local-data: only read",
        "policy-denies: on all of its group but the cluster",
        "policy-denies: on the VNet's group",
        "pdb-blocks-drain: CloudNativePG's",
        "injector-fails-open: it selects a workload",
        "key-unusable: the version in use is disabled",
        "key-unusable: with its vault",
        "outbound-rule-edited: its ports",
        "policy-denies: in an initiative",
    ],
)
def test_a_snapshot_keeps_what_the_check_reads(harness, name):
    app = harness(edited(*BY_NAME[name].edits))
    findings, saved = app.plan().findings, app.snapshot()

    assert harness(parse_world(saved)).plan().findings == findings
