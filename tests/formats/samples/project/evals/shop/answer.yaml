step: answer
steps:
  total: {output: 5}
expect:
  - {path: text, equals: Five}
