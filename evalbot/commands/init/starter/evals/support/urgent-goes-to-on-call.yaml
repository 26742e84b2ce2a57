# Replays one step. Earlier steps never run: `steps` says what they gave.
step: route
steps:
  classify:
    output: {data: {priority: high}}
expect:
  - {path: queue, equals: on-call}
