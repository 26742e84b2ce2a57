- id: evalbot-lint
  name: evalbot lint
  description: Validates evalbot's settings, workflows and evals.
  entry: evalbot lint
  language: python
  pass_filenames: false
  # A prompt file or a dataset can have any name, and deleting one breaks a step too.
  always_run: true
