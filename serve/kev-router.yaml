# A file as kev-router reads it: it has no `format`, so that program's defaults apply.
#   python -m routerlab.serve serve/kev-router.yaml
# It asks a kev server at kev_url, by default http://127.0.0.1:8009/v1/systemone. To run kev in
# this process instead, add:
#   kev: {checkpoint: jaredpalmer/kev-0.6b}
default_route: fast
complexity_route: powerful
routes:
  fast:
    target: {type: env, env: KEV_ROUTER_TARGET_FAST, fallback: "http://localhost:11434/v1"}
    model: qwen3:0.6b
    criteria: Plain facts, extracting, labelling, small edits
    max_context_tokens: 4096   # Ollama's default, unless OLLAMA_CONTEXT_LENGTH raises it
  code:
    target: {type: env, env: KEV_ROUTER_TARGET_CODE, fallback: "http://localhost:11434/v1"}
    model: qwen3-coder
    criteria: Writing, debugging or restructuring software
    max_context_tokens: 4096
  powerful:
    target: {type: env, env: KEV_ROUTER_TARGET_POWERFUL, fallback: "https://openrouter.ai/api/v1"}
    model: anthropic/claude-opus-4.6
    criteria: Hard reasoning, design, long texts, decisions with much at stake
    multimodal: true
    max_context_tokens: 200000
