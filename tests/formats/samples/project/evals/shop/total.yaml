step: total
description: Adds prices
tags: [money]
now: 2026-01-05T09:00:00Z
cases:
  - {case_id: two, trigger: {prices: [2, 3]}, expected: 5}
  - {case_id: none, trigger: {prices: []}, expected: 0}
expect:
  - equals: {$from: expected}
  - {min: 100, not: true}
