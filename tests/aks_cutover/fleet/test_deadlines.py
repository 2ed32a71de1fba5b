"""Each rule of what retires has a case and a near miss. The dates here were taken from the sources once more."""

import json
import shlex
from datetime import date

import pytest

from activities.kit.waivers import Waivers
from activities.runbooks.catalog import RUNBOOKS
from aks_cutover.fleet.deadlines import Outlook
from aks_cutover.fleet.pages import _DISRUPTION
from shared.arm import node_images
from shared.arm.cluster import Cluster, Pool
from shared.arm.retirements import rules
from tests.support.edits import access, body, edited, network, pool, properties

TODAY = date(2026, 12, 31)
LTS = properties(supportPlan="AKSLongTermSupport")


def at(version):
    def edit(shop):
        shop.properties |= {"kubernetesVersion": version, "currentKubernetesVersion": version}
        for profile in shop.pools:
            profile["orchestratorVersion"] = version

    return edit


def image(name):
    return pool(nodeImageVersion=f"{name}-202508.20.1")


def addon(name, enabled=True, **config):
    return properties(addonProfiles={name: {"enabled": enabled, "config": config}})


def routing(**fields):
    return properties(ingressProfile={"webAppRouting": {"enabled": True} | fields})


def istio(*revisions, mode="Istio"):
    return properties(serviceMeshProfile={"mode": mode, "istio": {"revisions": list(revisions)}})


def outlook(*edits, as_of=TODAY):
    return Outlook(Cluster.of(edited(*edits).cluster), as_of)


def dates(*edits):
    return {deadline.id: str(deadline.date) for deadline in outlook(*edits).deadlines()}


def one(rule, *edits, **options):
    [found] = [deadline for deadline in outlook(*edits, **options).deadlines() if deadline.id == rule]
    return found


OPT_OUT = "aks-disable-kubelet-serving-certificate-rotation"
WINDOWS, NPM = pool(osType="Windows"), network(networkPolicy="azure")
UBUNTU_22, UBUNTU_24 = image("AKSUbuntu-2204gen2containerd"), image("AKSUbuntu-2404gen2containerd")
# The rules with their dates, the case, and the near miss.
CASES = [
    ({"kubernetes-1.27": "2024-07-31"}, [at("1.19.3")], [at("1.28.0")]),
    ({"kubernetes-1.27-lts": "2025-07-31"}, [at("1.27.100"), LTS], [at("1.27.9")]),
    ({"ubuntu-18.04": "2025-06-17"}, [image("AKSUbuntu-1804gen2containerd")], [UBUNTU_22]),
    ({"ubuntu-20.04": "2027-03-17"}, [image("AKSUbuntu-2004gen2fipscontainerd")], [UBUNTU_22, pool(enableFIPS=True)]),
    ({"ubuntu-20.04": "2027-03-17"}, [pool(osSKU="Ubuntu", enableFIPS=True)], [pool(osSKU="Ubuntu")]),
    ({"ubuntu-22.04": "2027-06-30", "ubuntu-22.04-images": "2028-04-30"}, [UBUNTU_22], [UBUNTU_24]),
    ({"ubuntu-22.04": "2027-06-30"}, [pool(osSKU="Ubuntu")], [pool(osSKU="Ubuntu"), at("1.35.1")]),
    (
        {"azure-linux-2": "2025-11-30", "azure-linux-2-images": "2026-03-31"},
        [image("AKSCBLMariner-V2gen2")],
        [image("AKSAzureLinux-V3gen2")],
    ),
    (
        {"os-guard": "2026-12-10", "os-guard-images": "2027-03-10"},
        [pool(osSKU="AzureLinuxOSGuard")],
        [pool(osSKU="AzureLinux3")],
    ),
    (
        {"flatcar": "2026-06-08", "flatcar-images": "2026-09-08"},
        [pool(osSKU="Flatcar")],
        [pool(osSKU="AzureContainerLinux")],
    ),
    (
        {"windows-2019": "2026-03-01", "windows-2019-images": "2027-04-01"},
        [pool(osSKU="Windows2019")],
        [pool(osSKU="Windows2022")],
    ),
    (
        {"windows-annual": "2026-05-15", "windows-annual-images": "2027-05-15"},
        [pool(osSKU="WindowsAnnual"), image("AKSWindows-2022-containerd")],
        [image("AKSWindows-2022-containerd")],
    ),
    (
        {"windows-2022": "2028-06-30", "windows-2022-images": "2029-06-30"},
        [image("AKSWindows-2022-containerd")],
        [image("AKSWindows-2025-gen2")],
    ),
    (
        {"size-dv3-ev3": "2029-11-15"},
        [pool(vmSize="Standard_D2s_v3")],
        [pool(vmSize="Standard_D2s_v3"), body(location="USGov Virginia")],
    ),
    (
        {"size-dv2": "2028-05-01"},
        [pool(vmSize=None, virtualMachineNodesStatus=[{"size": "Standard_D4s_v5"}, {"size": "standard_ds2_v2"}])],
        [pool(vmSize=None, virtualMachineNodesStatus=[{"size": "Standard_D4s_v5"}])],
    ),
    ({"kubenet": "2028-03-31"}, [network(networkPlugin="Kubenet")], [network(networkPlugin="none")]),
    ({"network-policy-manager": "2028-09-30"}, [NPM], [network(networkPolicy="calico")]),
    ({"network-policy-manager-windows": "2026-09-30"}, [NPM, WINDOWS], [NPM]),
    ({"network-policy-manager-windows": "2026-09-30"}, [NPM, WINDOWS], [WINDOWS, network(networkPolicy="calico")]),
    ({"basic-load-balancer": "2025-09-30"}, [network(loadBalancerSku="Basic")], [body(sku={"name": "Basic"})]),
    (
        {"availability-sets": "2025-09-30", "availability-sets-moved": "2026-09-30"},
        [pool(type="AvailabilitySet")],
        [pool(type="VirtualMachines")],
    ),
    ({"wasi": "2025-05-05"}, [pool(workloadRuntime="WasmWasi")], [pool(workloadRuntime="OCIContainer")]),
    ({"custom-ca-flag": "2026-09-14"}, [pool(enableCustomCATrust=True)], [pool(enableCustomCATrust=False)]),
    ({"kubelet-certificate-opt-out": "2027-04-01"}, [pool(tags={OPT_OUT: "True"})], [pool(tags={OPT_OUT: "false"})]),
    ({"legacy-entra": "2023-12-01"}, [properties(aadProfile={"serverAppID": "a"})], []),
    ({"legacy-entra": "2023-12-01"}, [properties(aadProfile={"managed": False})], [properties(aadProfile=None)]),
    (
        {"http-application-routing": "2025-03-03"},
        [addon("httpapplicationrouting")],
        [addon("httpApplicationRouting", False)],
    ),
    (
        {"pod-identity": "2025-09-30"},
        [properties(podIdentityProfile={"enabled": True})],
        [properties(podIdentityProfile={})],
    ),
    ({"insights-legacy-sign-in": "2026-09-30"}, [addon("omsAgent")], [addon("omsagent", useAADAuth="True")]),
    ({"insights-legacy-sign-in": "2026-09-30"}, [addon("omsagent", useAADAuth="false")], [addon("omsagent", False)]),
    ({"app-routing-nginx": "2026-11-30"}, [routing()], [routing(nginx={"defaultIngressControllerType": "None"})]),
    ({"app-routing-nginx": "2026-11-30"}, [routing(nginx=None)], [routing(enabled=False)]),
    ({"open-service-mesh": "2027-09-30"}, [addon("openServiceMesh")], [addon("openServiceMesh", False)]),
    ({"istio-1.29": "2026-09-30"}, [istio("asm-1-30", "asm-1-29")], [istio("asm-1-29", mode="Disabled")]),
    ({"restart-unproven": "2026-12-31"}, [access(enableVnetIntegration=True)], [access(enableVnetIntegration=False)]),
]
ENDS = """28 2025-01-31 2026-02-28, 29 2025-03-31 2026-04-30, 30 2025-08-22 2026-07-31, 31 2025-11-01 2026-11-30,
    32 2026-03-31 2027-03-31, 33 2026-07-31 2027-07-31, 34 2026-11-30 2027-11-30, 35 2027-03-31 2028-03-31,
    36 2027-06-30 2028-06-30, 37 2027-10-31 2028-10-31"""
for minor, community, long_term in map(str.split, ENDS.split(",")):
    version = at(f"1.{minor}.2")
    CASES += [({f"kubernetes-1.{minor}": community}, [version], [version, LTS])]
    CASES += [({f"kubernetes-1.{minor}-lts": long_term}, [version, LTS], [version])]
MESH_ENDS = """2024-01-31 2024-02-29 2024-06-30 2024-09-30 2024-10-31 2025-03-31 2025-06-30 2025-09-30 2026-01-31
    2026-04-30 2026-05-31 2026-08-31 2026-09-30 2026-12-31"""
for minor, end in enumerate(MESH_ENDS.split(), 17):
    CASES += [({f"istio-1.{minor}": end}, [istio(f"asm-1-{minor}")], [istio(f"asm-1-{minor + 1}")])]
# Each size that retires, and after the slash one that does not on that day.
SIZES = {
    ("ncv3", "2025-09-30"): "NC6s_v3/NC4as_T4_v3 NC24rs_v3/NC24ads_A100_v4",
    ("dcsv2", "2026-06-30"): "DC2s_v2/DC2s_v3 DC8_v2/D4_v2",
    ("cc-v5", "2026-09-01"): "DC4as_cc_v5/DC4as_v5 EC8ads_cc_v5/EC8ads_v5",
    ("nvv3-nvv4", "2026-09-30"): "NV12s_v3/NV12ads_A10_v5 NV8as_v4/NC8as_T4_v3",
    ("m192", "2027-03-31"): "M192idms_v2/M128dms_v2 M192is_v2/M208s_v2",
    ("np-hc-hbv2", "2027-05-31"): "NP10s/NV6 HC44-16rs/HX176rs HB120rs_v2/HB120rs_v3",
    ("dv2", "2028-05-01"): "DS2_v2/D2s_v3 D3/D2_v4 DS13-4_v2/DC2s_v2 D2_v2_Promo/D2ds_v5 L8s/L8s_v2",
    (
        "av2-b-f-g",
        "2028-11-15",
    ): "B2s/B2s_v2 B4ms/B4als_v2 F8s_v2/F8as_v6 F4/FX4mds A2m_v2/D2_v2 GS5-8/E8s_v5 L8s_v2/L8s_v3",
    ("dcsv3", "2029-10-31"): "DC4ds_v3/DC4ads_v5",
    ("dv3-ev3", "2029-11-15"): "D4_v3/D4_v4 E64is_v3/L8s_v3 E8-4s_v3/E8-4s_v5",
}
for (name, end), pairs in SIZES.items():
    for pair in pairs.split():
        CASES += [({f"size-{name}": end}, *([pool(vmSize=f"Standard_{size}")] for size in pair.split("/")))]


@pytest.mark.parametrize(("expected", "case", "near_miss"), CASES, ids=[next(iter(case[0])) for case in CASES])
def test_a_rule_finds_its_case_and_not_its_near_miss(expected, case, near_miss):
    assert expected.items() <= dates(*case).items()
    assert not expected.keys() & dates(*near_miss).keys()


def test_every_rule_has_a_case_and_its_own_id_and_a_remedy_that_always_suits():
    assert sorted(rule.id for rule in rules()) == sorted({name for expected, *_ in CASES for name in expected})
    assert [rule.id for rule in rules() if rule.ways[-1].when or rule.ways[-1].unless] == []
    assert {way.runbook for rule in rules() for way in rule.ways} == {None, *_DISRUPTION}


def test_a_current_cluster_has_only_its_version_to_mind():
    assert dates(at("1.36.1"), UBUNTU_24) == {"kubernetes-1.36": "2027-06-30"}


def test_only_a_pool_at_another_version_gets_a_line_of_its_own():
    found = outlook(pool(orchestratorVersion="1.32.4")).deadlines()

    assert [(due.id, due.object) for due in found] == [
        ("kubernetes-1.32", "pool apps"),
        ("kubernetes-1.34", "shop-prod"),
    ]


PINNED = [at("1.31.2"), pool(osSKU="Ubuntu2204")]
KUBENET = network(networkPlugin="kubenet")


@pytest.mark.parametrize(
    ("rule", "edits", "runbook", "parameters"),
    [
        ("kubernetes-1.34", [], "cluster-upgrade", "kubernetes_version=1.36"),
        ("kubernetes-1.31-lts", [at("1.31.2"), LTS], "cluster-upgrade", "kubernetes_version=1.33"),
        ("kubernetes-1.37", [at("1.37.0")], "cluster-upgrade", "kubernetes_version=1.38"),
        (
            "kubernetes-1.35",
            [at("1.37.0"), pool(orchestratorVersion="1.35.1")],
            "cluster-upgrade",
            "kubernetes_version=1.37",
        ),
        ("ubuntu-20.04", [at("1.31.2"), LTS, image("AKSUbuntu-2004")], "cluster-upgrade", "kubernetes_version=1.35"),
        ("ubuntu-22.04", [UBUNTU_22], "blue-green", "pool=apps os_sku=Ubuntu2404"),
        ("ubuntu-22.04", [UBUNTU_22, pool(enableFIPS=True)], "blue-green", "pool=apps os_sku=AzureLinux3"),
        (
            "ubuntu-22.04",
            PINNED,
            "cluster-upgrade",
            """kubernetes_version=1.36 'pools={"apps": {"os_sku": "Ubuntu"}}'""",
        ),
        ("kubenet", [KUBENET], "cni-overlay", ""),
        ("kubenet", [KUBENET, network(networkPolicy="calico")], "cni-overlay", "cilium=true"),
        ("kubenet", [KUBENET, network(networkPolicy="calico"), WINDOWS], "cni-overlay", ""),
        ("network-policy-manager", [NPM], "cni-overlay", "cilium=true"),
        ("restart-unproven", [access(enableVnetIntegration=True)], "vnet-integration", "restart_owed=true"),
    ],
)
def test_the_command_suits_the_cluster(rule, edits, runbook, parameters):
    found = one(rule, *edits)

    words = shlex.split(found.command)
    assert (found.runbook, words[2], words[5::2]) == (runbook, runbook, shlex.split(parameters))


def test_each_runbook_takes_the_parameters_that_it_is_given():
    commands = {due.command for _, case, _ in [*CASES, ({}, PINNED, [])] for due in outlook(*case).deadlines()}
    taken = set()
    for words in map(shlex.split, filter(None, commands)):
        if runbook := RUNBOOKS.get(words[2]):
            runbook.parse(dict(word.split("=", 1) for word in words[5::2]), Waivers()).require_parameters()
            taken.add(runbook.name)

    assert taken == _DISRUPTION.keys() & RUNBOOKS.keys()


def test_what_the_rules_do_not_know_is_said():
    known = [UBUNTU_24, lambda shop: shop.pools.pop(0)]

    assert outlook(*known, istio("asm-1-30")).undated() == []
    assert outlook(*known, at("1.39.0"), istio("asm-1-33")).undated() == ["Kubernetes 1.39", "Istio asm-1-33"]
    assert outlook(UBUNTU_24).undated() == ["the operating system of pool system"]


def test_the_checks_take_a_withdrawal_from_the_same_rules():
    def withdrawn(sku):
        return node_images.asked_for(Pool.of({"name": "apps", "osSKU": sku})).withdrawn

    assert (withdrawn("Ubuntu2204"), withdrawn("Ubuntu2404")) == (date(2028, 4, 30), date.max)


def test_every_recorded_cluster_gets_an_answer(recorded, command, tmp_path):
    bodies = {path.stem: json.loads(path.read_text()) for path in recorded.parent.glob("arm*/mc_*.json")}
    for name, cluster in bodies.items():
        cluster["id"] = f"{cluster['id'].rpartition('/')[0]}/{name}"
    (tmp_path / "world.json").write_text(json.dumps({"version": 1, "arm": list(bodies.values())}))

    result = command("advise", "--world", tmp_path / "world.json", "--json")

    found = {it["name"]: {due["id"] for due in it["deadlines"]} for it in json.loads(result.stdout)["clusters"]}
    assert (result.returncode, found.keys()) == (0, bodies.keys())
    assert [name for name, ids in found.items() if not any(rule.startswith("kubernetes-") for rule in ids)] == []
    assert {"availability-sets", "basic-load-balancer"} <= found["mc_availability_set_basic_lb"]
    assert found["mc_kubenet_before_overlay"] - found["mc_overlay_after_kubenet"] == {"kubenet"}
    assert "pod-identity" in found["mc_pod_identity"]
    assert "restart-unproven" in found["mc_vnet_integration_private"]
    assert [name for name, ids in found.items() if "legacy-entra" in ids] == []


def test_windows_is_told_where_its_way_ends():
    found = {due.id: due for due in outlook(at("1.36.1"), NPM, pool(osType="Windows", osSKU="Windows2022")).deadlines()}

    assert ("1.37" in found["windows-2022"].consequence, found["network-policy-manager"].command) == (True, None)


def test_the_last_day_of_the_calendar_has_an_answer(command):
    assert command("advise", "--world", "demo", "--as-of", "9999-12-31").returncode == 0
