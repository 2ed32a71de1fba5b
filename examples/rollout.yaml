# yaml-language-server: $schema=../docs/rollout.schema.json
runbook: vnet-integration
parameters:
  managed_by: none

# What differs by tag. This outranks a wave's parameters, and an override outranks both.
by_tag:
  - tags: {env: prod}
    parameters:
      settle_minutes: 20

# What differs for single clusters.
overrides:
  payments/pay-prod:
    parameters:
      settle_minutes: 30
    waivers:
      api-server-ip-changes: Every client resolves the name anew
    deferrals:
      pdb-blocks-drain@payments/ledger: It gets a second replica on the night

waves:
  - name: canary
    clusters: [shop-dev]
    parameters:
      settle_minutes: 5
    bake_minutes: 1440

  - name: staging
    tags: {env: staging}
    concurrency: 5
    failure_budget: 1
    bake_minutes: 2880

  - name: production
    tags: {env: prod}
    regions: [westeurope, northeurope]
    concurrency: 10
    per_region: 1
    failure_budget: 10%
    window: Sat,Sun 01:00-05:00 Europe/Berlin
