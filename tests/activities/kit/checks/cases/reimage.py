"""The surge is one node of 4 vCPUs and two of 8. Without a window, the run starts on Monday 7 January at 12:00."""

from shared.arm.maintenance import CLUSTER_UPGRADES, NODE_UPGRADES
from shared.models.window import Window
from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import may_not, network, node_subnet, pool, properties, schedule, simulation
from tests.support.manifests import APPS, all_of, nodes, workload
from tests.support.worlds import NETWORK

table = Table()


def quota(name, free):
    return simulation(quota=[{"name": name, "limit": 100, "used": 100 - free}])


def addresses_in_use(count):
    return node_subnet(ipConfigurations=[{"id": f"{NETWORK}/networkInterfaces/{index}"} for index in range(count)])


FLAT = network(networkPluginMode=None, podCidr=None)


def pod_range(cidr):
    return lambda shop: shop.network.update(podCidr=cidr)


table.about("surge-capacity")
table.blocks("one vCPU short in the family", quota("standardDDSv5Family", 19), says="need 20 vCPUs, and 19")
table.blocks("one vCPU short in the region", quota("cores", 19), says="quota cores")
table.blocks("a surge of 100%", pool(upgradeSettings={"maxSurge": "100%"}), quota("cores", 51), says="need 52")
table.blocks("flat Azure CNI reserves every pod's address", FLAT, says="need 333 addresses, and 20")
table.blocks("others have filled the subnet", addresses_in_use(1017), says="need 3 addresses, and 2")
table.blocks("the Overlay range is full", pod_range("10.244.0.0/21"), says="pod range 10.244.0.0/21")
table.passes("room in the Overlay range", pod_range("10.244.0.0/20"))
table.doubts("usage may not be read", may_not("*/usages/read"), says="AuthorizationFailed")
table.passes("exactly enough vCPUs", quota("standardDDSv5Family", 20))
table.passes("exactly enough addresses", addresses_in_use(1016))
table.passes("another family is used up", quota("standardNCFamily", 0))
table.passes("a spot pool does not surge", pool(scaleSetPriority="Spot"), quota("cores", 4))
table.passes("a pool that drains in place", pool(upgradeSettings={"maxSurge": "0"}), quota("cores", 4))
table.passes("flat Azure CNI with few pods", FLAT, pool(maxPods=30))


def pod_subnet(cidr, **settings):
    def edit(shop):
        subnet = shop.subnet("pods", cidr)
        for each in shop.pools:
            each |= {"podSubnetID": subnet["id"], **settings}

    return edit


def ports(count, **more):
    return lambda shop: shop.network["loadBalancerProfile"].update(allocatedOutboundPorts=count, **more)


def prefix(shop):
    found = shop.resource(f"{NETWORK}/publicIPPrefixes/out", ipPrefix="203.0.113.48/31")
    ports(8000, outboundIPPrefixes={"publicIPPrefixes": [{"id": found["id"]}]})(shop)


FORTY = {"count": 40, "maxCount": 40}
CROWDED = all_of(nodes(), workload("shop/web", on=[APPS] * 100))
table.blocks("an unset surge is 10%", pool(**FORTY, upgradeSettings={}), quota("cores", 35), says="need 36")
table.blocks("the pod subnet is full", FLAT, pod_subnet("10.20.8.0/24"), pool(count=12), says="subnet pods")
table.blocks(
    "by what its nodes' pods hold", FLAT, pod_subnet("10.20.8.0/24"), CROWDED, says="need 80 addresses, and 11"
)
table.blocks("in static blocks", FLAT, pod_subnet("10.20.8.0/22", podIPAllocationMode="StaticBlock"), says="need 336")
table.blocks("too few SNAT ports", ports(5600), says="can serve 11 nodes, and there would be 12")
table.blocks("a scale set's limit", pool(count=990), says="of at most 1000")
table.blocks("not even one from 1.35", pool(**FORTY, orchestratorVersion="1.35.0"), quota("cores", 11), says="need 12")
table.warns("one will do from 1.35", pool(**FORTY, orchestratorVersion="1.35.0"), quota("cores", 12), says="falls back")
table.warns(
    "it falls back to a reimage in place",
    pool(**FORTY, upgradeSettings={"maxSurge": "33%", "maxUnavailable": "2"}),
    quota("cores", 4),
    says="falls back",
)
table.passes("room for 10%", pool(**FORTY, upgradeSettings={}), quota("cores", 36))
table.passes("room in the pod subnet", FLAT, pod_subnet("10.20.8.0/24"))
table.passes("exactly enough SNAT ports", ports(5328))
table.passes("with a second address", ports(8000, managedOutboundIPs={"count": 2}))
table.passes("or a prefix", prefix)

MONDAYS = {"weekly": {"dayOfWeek": "Monday", "intervalWeeks": 1}}
SATURDAYS = {"weekly": {"dayOfWeek": "Saturday", "intervalWeeks": 1}}
DAILY = {"daily": {"intervalDays": 1}}
SATURDAY_NIGHT = Window.model_validate("Sat 01:00-05:00 UTC")


def policy(name):
    return properties(nodeDisruptionProfile={"nodeDisruptionPolicy": name})


IN_WINDOW = policy("AllowDuringMaintenanceWindow")
table.about("node-disruption-policy")
table.blocks("Block, which only the preview API shows", policy("Block"), says="Block")
table.blocks("in a survey too", policy("Block"), survey=True, says="Block")
table.blocks("outside the schedule", IN_WINDOW, schedule(NODE_UPGRADES, SATURDAYS, "00:00"), says="2030-01-07 12:00")
table.doubts(
    "every other week",
    IN_WINDOW,
    schedule(NODE_UPGRADES, {"weekly": {"dayOfWeek": "Monday", "intervalWeeks": 2}}, "11:00"),
    says="interval",
)
table.passes("Allow", policy("Allow"))
table.passes("a window inside it", IN_WINDOW, schedule(NODE_UPGRADES, SATURDAYS, "00:00"), window=SATURDAY_NIGHT)
table.passes("no schedule", IN_WINDOW)

IMAGES = properties(autoUpgradeProfile={"nodeOSUpgradeChannel": "NodeImage"})


def images(*arguments, **options):
    return IMAGES, schedule(NODE_UPGRADES, *arguments, **options)


def monthly(week):
    return {"relativeMonthly": {"dayOfWeek": "Monday", "weekIndex": week, "intervalMonths": 1}}


table.about("auto-upgrade-overlap")
table.warns("a channel with no schedule", IMAGES, says="at any time")
table.warns("the other channel's schedule", IMAGES, schedule(CLUSTER_UPGRADES, SATURDAYS, "00:00"), says="any time")
table.warns("cluster upgrades", properties(autoUpgradeProfile={"upgradeChannel": "stable"}), says="channel stable")
table.warns("it opens during the run", *images(MONDAYS, "12:30"), says="Mon 12:30")
table.warns("in another zone", *images(DAILY, "21:00", utcOffset="+09:00"), says="Mon 12:00")
table.warns("open since the day before", *images({"weekly": {"dayOfWeek": "Sunday"}}, "20:00", 20), says="Sun 20:00")
table.warns("the first Monday", *images(monthly("First"), "10:00"), says="Mon 10:00")
table.warns("the seventh of the month", *images({"absoluteMonthly": {"dayOfMonth": 7}}, "10:00"), says="Mon 10:00")
table.warns("in the run's window", *images(SATURDAYS, "00:00"), window=SATURDAY_NIGHT, says="Sat 00:00")
table.passes(
    "no channel", properties(autoUpgradeProfile={"upgradeChannel": "none", "nodeOSUpgradeChannel": "Unmanaged"})
)
table.passes("it closes as the run starts", *images(MONDAYS, "08:00"))
table.passes("the last Monday", *images(monthly("Last"), "10:00"))
table.passes("not yet in force", *images(DAILY, "10:00", startDate="2030-02-01"))
table.passes("a freeze", *images(DAILY, "10:00", notAllowedDates=[{"start": "2029-12-20", "end": "2030-01-07"}]))
table.passes("outside the run's window", *images(MONDAYS, "12:00"), window=SATURDAY_NIGHT)
