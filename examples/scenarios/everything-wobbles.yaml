# No token during the conversion, 503 on the stop, and no Durable backend while the cluster is down.
events:
  - when: {step: convert, status: running}
    outage: {of: token, minutes: 8}
  - when: {step: convert, status: done}
    answer: {method: POST, path: /stop$, status: 503, minutes: 5}
  - when: {step: stop, status: done}
    outage: {of: engine, minutes: 120}
