# See docs/hooks.md.
hooks:
  # Alertmanager. The silence ends by itself.
  - name: silence
    when: before
    url: https://alertmanager.shop.example/api/v2/silences
    tags: {env: prod}
    timeout_minutes: 2
    body:
      matchers:
        - {name: cluster, value: "${name}", isRegex: false}
      startsAt: "${now}"
      endsAt: "${until}"
      createdBy: aks-cutover
      comment: "${runbook}, run ${run} ${ticket}"

  # GitHub Actions. The workflow has a workflow_dispatch trigger with these two inputs.
  - name: terraform
    when: apply
    url: https://api.github.com/repos/shop/platform/actions/workflows/convert.yml/dispatches
    runbooks: [vnet-integration]
    headers:
      Authorization: "Bearer ${setting:GITHUB_DISPATCH_TOKEN}"
      Accept: application/vnd.github+json
    body:
      ref: main
      inputs: {cluster: "${cluster}", run: "${run}"}

  # Azure Pipelines, as the app's own identity. The audience is Azure DevOps.
  - name: close-ticket
    when: finally
    url: https://dev.azure.com/shop/platform/_apis/pipelines/42/runs?api-version=7.1
    audience: 499b84ac-1321-427f-aa17-267ca6975798
    body:
      templateParameters: {ticket: "${ticket}", outcome: "${outcome}"}
