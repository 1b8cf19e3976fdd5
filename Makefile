PYTHON ?= python3
BIN := .venv/bin

.PHONY: install lab lint test test-slow browser lock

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

test: lint browser
	$(BIN)/pytest

test-slow: browser
	$(BIN)/pytest -m slow

# Pins what .venv holds. Run it after installing or upgrading a dependency there.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
