step: classify
cases: evals/triage/tickets.csv
expect:
  - {name: right_team, path: data.team, equals: {$from: expected}}
