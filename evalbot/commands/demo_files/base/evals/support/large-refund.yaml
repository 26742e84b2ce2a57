step: refund
steps:
  order:
    output: {id: A-18, total: 900}
expect:
  - {path: action, equals: ask_a_person}
  - not_called: payments.refund
