import azure.durable_functions as df

from activities.blueprint import STEP_ACTIVITIES
from activities.blueprint import blueprint as activities
from activities.doctor.engine import blueprint as probe_activity
from orchestrators.probe import blueprint as probe
from orchestrators.rollout import blueprint as rollout
from orchestrators.run import blueprint as run
from orchestrators.step import blueprint_for
from triggers.api.doctor import blueprint as doctor_api
from triggers.api.freezes import blueprint as freezes_api
from triggers.api.openapi import blueprint as openapi
from triggers.api.rollouts import blueprint as rollouts_api
from triggers.api.runs import blueprint as runs_api
from triggers.console.freezes import blueprint as console_freezes
from triggers.console.home import blueprint as console_home
from triggers.console.rollouts import blueprint as console_rollouts
from triggers.console.runs import blueprint as console_runs
from triggers.console.sign_in import blueprint as console_sign_in
from triggers.events import blueprint as cluster_events
from triggers.timers import blueprint as watchdog

app = df.DFApp()
step = blueprint_for(STEP_ACTIVITIES)
for blueprint in (runs_api, rollouts_api, cluster_events, watchdog, rollout, run, step, activities):
    app.register_functions(blueprint)
for blueprint in (openapi, console_home, console_runs, console_rollouts, console_sign_in):
    app.register_functions(blueprint)
for blueprint in (doctor_api, probe, probe_activity, freezes_api, console_freezes):
    app.register_functions(blueprint)
