"""Real Terraform and the real azurerm provider, pointed at a harness's simulator."""

import subprocess
from datetime import timedelta

from aks_cutover.simulator.world import TENANT
from tests.support.programs import TOOLS
from tests.support.worlds import SUBSCRIPTION

_PREFIX = TOOLS / "terraform"


class Terraform:
    def __init__(self, harness, folder):
        self._harness, self._folder = harness, folder
        [provider] = _PREFIX.glob("plugins/*/hashicorp/azurerm/*/*")
        # With this there is no `init`, and so no registry to ask.
        overrides = f'dev_overrides {{\n"hashicorp/azurerm" = "{provider}"\n}}'
        self.write(".terraformrc", f"provider_installation {{\n{overrides}\n}}")
        self.write(
            "provider.tf",
            f"""provider "azurerm" {{
              features {{}}
              metadata_host                   = "127.0.0.1:{harness.simulator.port}"
              subscription_id                 = "{SUBSCRIPTION.rsplit("/", 1)[1]}"
              tenant_id                       = "{TENANT}"
              client_id                       = "c11e0000-0000-4000-8000-000000000000"
              client_secret                   = "made-up"
              use_cli                         = false
              use_msi                         = false
              resource_provider_registrations = "none"
            }}""",
        )

    def write(self, name, text):
        (self._folder / name).write_text(text)

    def apply(self, imported=0, added=0, changed=0):
        """It has to do just that, and to destroy nothing."""
        output = self._run("apply", "-auto-approve")
        assert f"Resources: {imported} imported, {added} added, {changed} changed, 0 destroyed." in output, output

    def assert_no_changes(self):
        assert "No changes." in self._run("plan", "-detailed-exitcode")

    def _run(self, *arguments):
        cloud = self._harness.cloud
        environment = {
            "HOME": str(self._folder),
            "CHECKPOINT_DISABLE": "1",
            "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
            "SSL_CERT_FILE": self._harness.simulator.ca_file,
            "GOGC": "400",
        }
        command = [_PREFIX / "bin/terraform", *arguments, "-no-color", "-input=false"]
        after, cloud.after = cloud.after, self._let_time_pass
        try:
            result = subprocess.run(
                command, cwd=self._folder, env=environment, capture_output=True, text=True, timeout=600
            )
        finally:
            cloud.after = after
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _let_time_pass(self, request, response):
        """Terraform waits in real time, so each of its operations is over by its first look."""
        for operation in self._harness.world.under_way.values():
            self._harness.clock.jump_to(operation.ends + timedelta(seconds=1))
            response.headers["Retry-After"] = "1"
