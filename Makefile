# Every target sets up .venv first. uv is installed into .tools if it is not on the PATH,
# and fetches the Python of .python-version if the machine has none.
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/bin/uv)
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/servers/bin
export UV_SYSTEM_CERTS ?= true
export DVC_NO_ANALYTICS := 1
# uv installs no bytecode. If Python may not keep its own, every stage spends seconds compiling.
unexport PYTHONDONTWRITEBYTECODE

TWO_WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: env repro test test-cluster images test-image lint peers

env: | $(UV)
	@case "$$(uname -sm)" in "Darwin x86_64") \
	    echo "error: torch and onnxruntime have no builds for Intel Macs. Use Linux, or the image of infra/Dockerfile." >&2; \
	    exit 1;; esac
	$(UV) sync --locked --quiet

# Not from this folder, where pyenv would insist on the Python of .python-version
$(CURDIR)/.tools/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.tools"
	.tools/bin/pip install --quiet uv

repro: env  ## Run the demo study
	.venv/bin/dvc repro

test: env  ## Run the tests
	.venv/bin/pytest $(TWO_WORKERS)

test-cluster: env  ## The slow tests: killed runs, and real S3, PostgreSQL, MLflow and Kubernetes API servers
	.venv/bin/pytest $(TWO_WORKERS) -m cluster

images:  ## Build the Dockerfile's three targets with buildah; BASE=IMAGE replaces its base
	for target in pipeline mlflow slim; do \
	    buildah bud --layers --isolation chroot $(if $(BASE),--build-arg BASE=$(BASE)) \
	        --file infra/Dockerfile --target $$target --tag localhost/headpose-$$target . || exit; \
	done

test-image: env images  ## Run the compiled pipeline's own commands inside the images
	.venv/bin/pytest -m image

lint: env  ## Check style and types
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo

peers: env  ## Install the peers that the benchmarks compare with, outside the environment
	$(UV) pip install --quiet --no-deps --target .peers facenet-pytorch==2.6.0 sixdrepnet==0.1.6
	$(UV) venv --quiet --allow-existing --no-project --python 3.12 .peers/mediapipe  # its last build with the face mesh
	$(UV) pip install --quiet --compile-bytecode --python .peers/mediapipe mediapipe==0.10.14
