# A draft runs only when named. Delete this line once the model's key is set.
draft: true
step: classify
trigger:
  body: Two payments left my card for one order.
expect:
  - {path: data.priority, equals: high}
