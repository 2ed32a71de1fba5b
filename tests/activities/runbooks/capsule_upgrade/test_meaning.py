"""What counts as a change in a Tenant, and the hops."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from activities.runbooks.capsule_upgrade.silent_changes import SILENT_CHANGES, repair
from activities.runbooks.capsule_upgrade.tenant_settings import differences
from aks_cutover.simulator.control_plane.capsule.conversion import convert
from aks_cutover.simulator.wire import merged
from tests.support.charts import GROUP
from tests.support.tenancies import OWN, tenant


def some(**choices):
    return st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in choices.items()})


ANNOTATIONS = {
    f"{OWN}deny-wildcard": ["true", "false"],
    f"{OWN}protected": ["", "false"],
    f"{OWN}forbidden-namespace-labels": ["a,b"],
    f"{OWN}forbidden-namespace-annotations-regexp": ["^a"],
    f"clusterrolenames.{OWN}user.oil__AT__example.com": ["view,edit"],
}
OLD_ANNOTATIONS = {
    f"owners.{OWN}serviceaccount": ["robot,other"],
    f"{OWN}enable-storageclass-update": ["robot", "oil@example.com"],
    f"{OWN}enable-node-deletion": ["robot"],
    f"{OWN}enable-external-name": ["true", "false"],
    f"{OWN}allowed-image-pull-policy": ["Always,Never"],
    f"{OWN}resource-quota-scope": ["Namespace", "Tenant"],
    f"ingress.{OWN}hostname-collision-scope": ["Cluster"],
    f"priorityclass.{OWN}allowed-regex": ["^low"],
}
OLD_SPEC = some(
    namespaceQuota=[1],
    namespacesMetadata=[{"additionalLabels": {"a": ""}}],
    servicesMetadata=[{"additionalAnnotations": {"a": "b"}}],
    externalServiceIPs=[{"allowed": []}, {"allowed": ["10.0.0.0/8"]}],
    ingressClasses=[{"allowedRegex": "^a"}],
    ingressHostnames=[{"allowed": ["a.example"]}],
    storageClasses=[{}],
    resourceQuotas=[[{"hard": {"pods": "1"}}]],
    limitRanges=[[{"limits": [{"type": "Pod", "max": {"cpu": "1"}}]}]],
)


@given(OLD_SPEC, some(**ANNOTATIONS, **OLD_ANNOTATIONS), some(**{f"{OWN}cordon": ["enabled", "disabled"]}))
def test_the_plan_names_exactly_what_the_converter_changes_and_the_repair_undoes_it(spec, annotations, labels):
    oldest = tenant("oil", spec, annotations, labels, "v1alpha1")
    before = convert(oldest, f"{GROUP}/v1beta1")
    after = convert(before, f"{GROUP}/v1beta2")
    changed = set(differences(before, after))

    assert differences(oldest, before) == []
    for change in SILENT_CHANGES:
        assert change.strikes(oldest) == change.strikes(before) == bool(changed & set(change.paths))
    assert differences(before, merged(after, {"spec": repair(before, after)})) == []


def quota(amount):
    return {"resourceQuotas": {"items": [{"hard": {"cpu": amount}}]}}


def policy(**peer):
    return {"networkPolicies": {"items": [{"podSelector": {}, "ingress": [{"from": [peer]}]}]}}


def owner(**more):
    return {"owners": [{"kind": "User", "name": "oil@example.com", **more}]}


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        (quota("1000m"), quota(1), []),
        (quota("1"), quota("2"), ["resourceQuotas.items"]),
        ({}, {"ingressOptions": {"hostnameCollisionScope": "Disabled"}, "limitRanges": {}, "cordoned": False}, []),
        ({}, {"serviceOptions": {"allowedServices": {"nodePort": False}}}, ["serviceOptions.allowedServices.nodePort"]),
        ({"storageClasses": {}}, {}, ["storageClasses"]),
        ({"nodeSelector": {"gpu": ""}}, {}, ["nodeSelector"]),
        (policy(podSelector={}), policy(namespaceSelector={}), ["networkPolicies.items"]),
        ({}, owner(clusterRoles=["capsule-namespace-deleter", "admin"], proxySettings=[]), []),
        ({}, owner(clusterRoles=["cluster-admin"]), ["owners"]),
        ({"fieldOfTomorrow": 1}, {}, ["fieldOfTomorrow"]),
    ],
)
def test_spelling_is_no_change_and_substance_is(before, after, changed):
    assert differences(tenant("oil", before, api="v1beta2"), tenant("oil", after, api="v1beta2")) == changed
