step: refund
steps:
  order:
    output: {id: A-17, total: 25}
expect:
  - {path: action, equals: refunded}
  - {called: payments.refund, with: {amount: 25}, times: 1}
