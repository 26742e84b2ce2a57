step: solve
start: evals/coder/slug/start
task_path: evals/coder/slug/task.md
check:
  command: python3 -m unittest test_slug test_accents
  files: [evals/coder/slug/hidden/test_accents.py]
  timeout_secs: 30
expect:
  - called: builtin.shell
