# The benchmarks' corpus. The last step of each workflow is the one under test, and
# runs/<workflow>.jsonl holds what it gave on a few inputs, oldest first.
sandbox: {mode: local, timeout: 5}
runs: [runs]
tools:
  records.get: {description: Stands for whatever fetches a step's data, mutating: false}
