step: answer
inputs: {question: Order 7 never came.}
stubs:
  shop.get_order: {returns: {id: "7", state: lost, total: 42}}
expect:
  - {called: shop.refund, with: {amount: 42}, times: 1}
  - {path: refunds, equals: []}
