# Longer steps, on which drafting was not tuned. They are laid out like those one folder up.
sandbox: {mode: local, timeout: 5}
runs: [runs]
tools:
  records.get: {description: Stands for whatever fetches a step's data, mutating: false}
