# Two categories, each with a regular and a primary group. kev picks the category, and a turn goes
# to its primary when it looks hard, or when the turn before it went badly.
#   KEV_URL=http://127.0.0.1:8009 OPENROUTER_API_KEY=... python -m routerlab.serve serve/categories.yaml
# The prices are examples, in USD per million tokens. Put in your own.
format: 1
kev_url: $KEV_URL
default_route: code-primary
control_share: 0.1   # of conversations go to the default route, for the audit to compare with
routes:
  code:
    criteria: Writing, debugging or restructuring software
    target: &local {type: env, env: LOCAL_URL, fallback: "http://localhost:11434/v1"}
    model: qwen3-coder
    max_context_tokens: 4096   # Ollama's default, unless OLLAMA_CONTEXT_LENGTH raises it
    price: {input: 0, output: 0}
    relay: [code-spare]
    primary: code-primary
  code-spare:
    target: &hosted {type: env, env: HOSTED_URL, fallback: "https://openrouter.ai/api/v1"}
    model: qwen/qwen3-coder
    api_key_env: OPENROUTER_API_KEY
    price: {input: 0.3, output: 1.2}
  code-primary:
    target: *hosted
    model: anthropic/claude-opus-4.6
    api_key_env: OPENROUTER_API_KEY
    price: {input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
  writing:
    criteria: Questions, summaries, translation and other prose
    target: *local
    model: qwen3:8b
    max_context_tokens: 4096
    price: {input: 0, output: 0}
    simple_threshold: 0.65
    primary: writing-primary
  writing-primary:
    target: *hosted
    model: anthropic/claude-sonnet-4.6
    api_key_env: OPENROUTER_API_KEY
    price: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
