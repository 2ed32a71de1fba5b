import tracemalloc

from shared.kube.client import PAGE_SIZE
from tests.support.harness import found
from tests.support.manifests import guard, injector
from tests.support.worlds import NODE_GROUP, SUBSCRIPTION, Shop


def crowded(pods):
    shop = Shop()
    for index in range(pods - 1):
        shop.pod(f"shop/web-{index}", {"app": "web"}, owner="ReplicaSet" if index % 2 else None)
    shop.budget("shop/web", {"matchLabels": {"app": "web"}}, maxUnavailable="10%")
    injector()(shop)
    guard(["pods/eviction"], failurePolicy="Ignore")(shop)
    shop.pod("shop/db-0", {"app": "db"})
    shop.budget("shop/db", minAvailable=1)
    return shop


def test_hazards_on_the_last_page_are_found(harness):
    shop = crowded(2 * PAGE_SIZE + 1)
    for index in range(120):
        shop.lock(f"{SUBSCRIPTION}/resourceGroups/other-{index}")
    shop.lock(NODE_GROUP)
    app = harness(shop)

    assert found(app.plan()) == {
        "pdb-blocks-drain": "blocker",
        "resource-lock": "blocker",
        **dict.fromkeys(["standalone-pods", "injector-fails-open", "webhook-blocks-drain"], "warning"),
    }
    assert sum(call.path.endswith("/pods") for call in app.cloud.calls) == 3
    assert sum(call.path.endswith("/locks") for call in app.cloud.calls) == 3


def test_memory_stays_flat_on_twenty_thousand_pods(harness):
    def peak(pods):
        app = harness(crowded(pods))
        tracemalloc.start()
        try:
            assert found(app.plan())["pdb-blocks-drain"] == "blocker"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The first plan of a process pays for the imports.
    harness().plan()

    assert peak(20_000) < 1.5 * peak(2_000)
