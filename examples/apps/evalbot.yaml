# An app's calls go to its provider's usual address, with OPENAI_API_KEY or ANTHROPIC_API_KEY.
# An entry under `models` with a `base_url` sends them elsewhere.
sandbox:
  setup:
    - python3 -m venv .venv
    - pip install uv==0.13.15
    - uv pip install -r requirements.txt
  setup_files: [requirements.txt]

tools:
  # Every app's model knows this one as `shop_refund`.
  shop.refund:
    mutating: true
    # For the two apps that run their own loop. The frameworks need no `patch`.
    patch: shop:refund
