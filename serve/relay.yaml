# Relay alone: nothing decides, so every request starts at `local` and moves up when that fails.
#   OPENROUTER_API_KEY=... python -m routerlab.serve serve/relay.yaml
format: 1
default_route: local
routes:
  local:
    target: {type: env, env: LOCAL_URL, fallback: "http://localhost:11434/v1"}
    model: qwen3:8b
    max_context_tokens: 4096   # Ollama's default, unless OLLAMA_CONTEXT_LENGTH raises it
    multimodal: false
    relay: [spare]
    primary: hosted
  spare:
    target: {type: env, env: SPARE_URL, fallback: "http://localhost:8080/v1"}
    model: qwen3-8b
    max_context_tokens: 32000
    multimodal: false
    protocols: [chat]
  hosted:
    target: {type: env, env: HOSTED_URL, fallback: "https://openrouter.ai/api/v1"}
    model: anthropic/claude-opus-4.6
    api_key_env: OPENROUTER_API_KEY
    params: {cap: {max_tokens: 32000}}
