step: classify_ticket
tags: [model]
steps:
  fetch_ticket:
    output: {body: Two payments left my card for one order.}
expect:
  - {path: data.priority, equals: high}
  - {path: data.category, equals: billing}
  - {path: data.reason, judge: Names the double payment as the reason}
