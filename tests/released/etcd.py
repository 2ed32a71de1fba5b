"""Copies a real control plane's objects as etcd holds them, so that their UIDs and stored versions survive."""

import base64

import urllib3

_KINDS = ["apiextensions.k8s.io", "capsule.clastix.io", "deployments", "minions", "namespaces", "pods", "replicasets"]
_KINDS += ["mutatingwebhookconfigurations", "validatingwebhookconfigurations", "poddisruptionbudgets", "secrets"]
_KINDS += ["configmaps/tenancy-operations", "services/specs/tenancy-operations"]


def _call(plane, name, body):
    answer = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/{name}", json=body)
    assert answer.status == 200, answer.data
    return answer.json()


def dump(plane):
    def under(kind):
        first, last = (base64.b64encode(f"/registry/{kind}{end}".encode()).decode() for end in "/0")
        return _call(plane, "range", {"key": first, "range_end": last}).get("kvs", [])

    return {found["key"]: found["value"] for kind in _KINDS for found in under(kind)}


def restore(plane, dumped):
    """In one transaction, or the controllers would act on half of it."""
    _call(plane, "txn", {"success": [{"requestPut": {"key": key, "value": value}} for key, value in dumped.items()]})
