# While the grants settle, a colleague gives the demo's cluster the run's identity. An abort then leaves that alone.
events:
  - when: {step: settle-grants, status: running}
    after_minutes: 5
    request:
      method: PUT
      path: CLUSTER_ID
      merge:
        identity:
          type: UserAssigned
          userAssignedIdentities:
            /subscriptions/1b6f3c52-7d0e-4a19-9c44-2e8a5d7f0b31/resourceGroups/shop/providers/Microsoft.ManagedIdentity/userAssignedIdentities/shop-prod-cp-mi: {}
  - after_minutes: 3
    command: abort
