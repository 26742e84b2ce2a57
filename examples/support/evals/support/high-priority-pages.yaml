step: route
tags: [code]
steps:
  classify_ticket:
    output: {data: {priority: high, category: billing}}
expect:
  - equals: {queue: billing, page: true}
