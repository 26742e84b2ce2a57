step: route
steps:
  classify:
    output: {data: {category: billing}}
expect:
  - {path: queue, equals: billing}
