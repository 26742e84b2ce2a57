workflows: [workflows/*.yaml]
models:
  default: {provider: openai, model: test, base_url: "http://127.0.0.1:1/v1", price: {input: 1, output: 2}}
  judge: anthropic:claude-sonnet-5
tools:
  chat.post:
    description: Post a message
    parameters: {type: object, properties: {text: {type: string}}}
    mutating: true
    http: {method: POST, url: "https://chat.example.com/post", json: "{{ args }}"}
egress: [api.example.com]
budget: {per_eval_usd: 0.5, per_run_usd: 5, assistant_usd: 1, per_eval_tokens: 200000, per_run_tokens: 5000000}
concurrency: 4
sandbox: {mode: local, image: null, setup: [], setup_files: [], memory: 512m, timeout: 60}
gate: {stale: fail, orphaned: fail, weakened: warn, uncovered: warn, max_samples: 15}
automatic: [shop]
runs: []
retention_days: 90
batches:
  smoke: {run: {shop/total: 3}, schedule: "30 8 * * 1-5", timezone: UTC, max_count: 40}
