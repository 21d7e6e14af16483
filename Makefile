# Every target sets up .venv first. uv is installed into .tools if it is not on the PATH.
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/bin/uv)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export UV_SYSTEM_CERTS ?= true
export DVC_NO_ANALYTICS := 1

.PHONY: env repro test lint peers

env: | $(UV)
	$(UV) sync --locked --quiet

$(CURDIR)/.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

repro: env  ## Run the demo study
	.venv/bin/dvc repro

test: env  ## Run the tests
	.venv/bin/pytest

lint: env  ## Check style and types
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

peers: env  ## Install the peers that the benchmarks compare with, outside the environment
	$(UV) pip install --quiet --no-deps --target .peers facenet-pytorch==2.6.0 sixdrepnet==0.1.6
