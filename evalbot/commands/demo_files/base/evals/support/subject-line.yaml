step: subject
trigger: {order_id: A-17}
expect:
  - contains: A-17
