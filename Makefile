PYTHON ?= python3
BIN := .venv/bin

.PHONY: install lab lint test test-slow browser state-server peers bench lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@

lab: install
	$(BIN)/jupyter lab --allow-root notebooks/00-from-a-log.ipynb

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# As root on Debian, what the tests need is installed unasked. Elsewhere they say how.
apt = ([ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -yqq --no-install-recommends $1)

browser: install
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(call apt,chromium fonts-liberation) || $(BIN)/playwright install chromium \
		|| { echo "No browser. Install one with: sudo apt-get install chromium"; exit 1; }

state-server:
	@command -v valkey-server || command -v redis-server || $(call apt,redis-server) \
		|| { echo "No Valkey or Redis. Install one with: sudo apt-get install redis-server"; exit 1; }

test: lint browser state-server
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: browser state-server
	$(BIN)/pytest -m slow

# What the benchmarks compare with, kept out of the project's environment.
peers: .venv-peers/bin/litellm

.venv-peers/bin/litellm:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet 'litellm[proxy]==1.108.22'

# RESULTS names a file of results to take texts from. Without it, RouteLLM's are downloaded.
bench: browser peers
	$(BIN)/python -m benchmarks.routing_speed $(RESULTS)
	$(BIN)/python -m benchmarks.traffic_speed
	$(BIN)/python -m benchmarks.endpoint_speed
	$(BIN)/python -m benchmarks.translation_speed
	$(BIN)/python -m benchmarks.kev_speed
	$(BIN)/python -m benchmarks.explorer_speed $(RESULTS)
	$(BIN)/python -m benchmarks.features $(RESULTS)
	$(BIN)/python -m benchmarks.scale $(RESULTS)

# Pins what .venv holds. Run it after installing or upgrading a dependency there.
# `pip freeze` knows no markers, so those of pyproject.toml are put back.
lock:
	$(BIN)/pip freeze --exclude-editable | sed \
		-e 's/+cpu$$//' \
		-e "/^backports.zstd==/s/$$/; python_version < '3.14'/" \
		-e "/^uvloop==/s/$$/; sys_platform != 'win32'/" \
		> requirements.lock
