PYTHON ?= python3
BIN := .venv/bin

.PHONY: install lab lint test test-slow browser state-server peers bench-endpoint lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@

lab: install
	$(BIN)/jupyter lab notebooks/01-explore.ipynb

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests use a Chromium or Chrome from PATH, and otherwise Playwright's own.
browser: install
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/playwright install chromium \
		|| { echo "No browser. Install one with: sudo apt-get install chromium"; exit 1; }

# The tests of shared state start a server of their own.
state-server:
	@command -v valkey-server || command -v redis-server \
		|| { echo "No Valkey or Redis. Install one with: sudo apt-get install redis-server"; exit 1; }

test: lint browser state-server
	$(BIN)/pytest

test-slow: browser
	$(BIN)/pytest -m slow

# What the benchmarks compare with, kept out of the project's environment.
peers: .venv-peers/bin/litellm

.venv-peers/bin/litellm:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet 'litellm[proxy]==1.108.22'

bench-endpoint: install peers
	$(BIN)/python -m benchmarks.endpoint_speed

# Pins what .venv holds. Run it after installing or upgrading a dependency there.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
