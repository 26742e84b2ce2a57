# The change leaves this step alone, so the check asks no model.
step: classify
trigger: {body: Two payments left my card for one order.}
expect:
  - {path: data.category, equals: billing}
