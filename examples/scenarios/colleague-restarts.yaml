# Azure refuses the run's stop. A colleague stops the cluster by hand and goes to bed, and the run starts it again.
events:
  - when: {step: convert, status: done}
    answer:
      method: POST
      path: /stop$
      status: 400
      body: {code: ValidationError, message: A webhook would keep the cluster from starting again.}
  - when: {state: needs_attention}
    after_minutes: 20
    request: {method: POST, path: CLUSTER_ID/stop}
