# Starts a rollout and waits for it. Copy this to .github/workflows/, and see "In a pipeline" in docs/rollouts.md.
name: AKS rollout

on:
  workflow_dispatch:
    inputs:
      file:
        description: The rollout file, in this repository
        type: string
        required: true
        default: rollout.yaml
      ticket:
        description: The change ticket
        type: string
      until:
        description: What to wait for
        type: choice
        default: succeeded
        options: [succeeded, awaiting_approval]

permissions:
  contents: read
  id-token: write

jobs:
  rollout:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The identity's federated credential trusts this environment.
    environment: aks-cutover
    env:
      CUTOVER_URL: ${{ vars.CUTOVER_URL }}
      CUTOVER_AUDIENCES: ${{ vars.CUTOVER_AUDIENCES }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install the command
        env:
          SOURCE: ${{ vars.CUTOVER_SOURCE }}
        run: python -m pip install -- "$SOURCE"

      - name: Sign in with OIDC
        uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true

      - name: Start the rollout
        id: start
        env:
          FILE: ${{ inputs.file }}
          TICKET: ${{ inputs.ticket }}
          # The same for each attempt, so "Re-run jobs" goes on waiting for the same rollout.
          KEY: ${{ github.repository }}/${{ github.run_id }}
        run: |
          status=0
          aks-cutover rollout start --json --ticket "$TICKET" --idempotency-key "$KEY" -- "$FILE" > "$RUNNER_TEMP/started.json" || status=$?
          # A rollout that is blocked or has failed still has a report.
          if [ -s "$RUNNER_TEMP/started.json" ]; then
            python -c 'import json, sys; print("rollout=" + json.load(sys.stdin)["id"])' < "$RUNNER_TEMP/started.json" >> "$GITHUB_OUTPUT"
          fi
          exit "$status"

      - name: Wait for it
        id: wait
        env:
          ROLLOUT: ${{ steps.start.outputs.rollout }}
          UNTIL: ${{ inputs.until }}
          # A token lasts about an hour, and az cannot renew one that it got through OIDC.
          TIMEOUT: "2700"
        run: aks-cutover rollout watch "$ROLLOUT" --until "$UNTIL" --timeout "$TIMEOUT"

      - name: Write the report
        id: report
        if: ${{ !cancelled() && steps.start.outputs.rollout != '' }}
        env:
          ROLLOUT: ${{ steps.start.outputs.rollout }}
        run: aks-cutover report "$ROLLOUT" --output "$RUNNER_TEMP/report.html"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          name: report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report.html
