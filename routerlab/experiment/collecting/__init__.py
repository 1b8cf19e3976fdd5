"""Running an experiment against OpenAI-compatible endpoints."""
