# The stop works, but its operation's URL answers 500 for ever. The run goes by the cluster's own state.
events:
  - when: {step: convert, status: done}
    answer: {method: GET, path: /operations/, status: 500, body: {}}
