# Each target does its own set-up, into .venv. Pass options on with ARGS: make demo ARGS=--camera
PYTHON ?= python3
BIN := .venv/bin
APT := sudo apt install build-essential python3-dev python3-venv

# A folder of the source models beside the repository saves their download.
ifneq ($(wildcard ../shared/models/*.onnx),)
demo: export MGFACE_ASSETS ?= $(abspath ../shared/models)
endif

# picamera2 comes from apt, and works only with the NumPy line that it was built for.
PICAMERA2 := $(wildcard /usr/lib/python3/dist-packages/picamera2)
SYSTEM_NUMPY := $(if $(wildcard /usr/lib/python3/dist-packages/numpy-1.*),'numpy<2' 'opencv-python-headless<4.12')

# The tests start the command hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs site toolchain
.NOTPARALLEL:

demo: .venv/.has-demo
	@$(BIN)/mgface-edge demo $(ARGS)

test: .venv/.has-dev
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=3 --dist=loadfile $(ARGS)

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.has-dev
	$(BIN)/python docs/config_reference.py > docs/reference/config.md

site: .venv/.has-dev
	$(BIN)/mkdocs build --strict

.venv/.has-%: pyproject.toml
	@$(MAKE) --no-print-directory toolchain
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(if $(PICAMERA2),--system-site-packages) .venv
	@echo "Installing into .venv. The first time takes a few minutes."
	@$(BIN)/python -m pip install --quiet --editable '.[$*]' $(if $(PICAMERA2),$(SYSTEM_NUMPY))
	@touch $@ .venv/.has-demo  # every extra named here includes it

# hnswlib has no wheels, so it is compiled here.
toolchain:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
		|| { echo "Python 3.11 or newer is needed. Install it, and name it: make PYTHON=python3.11" >&2; exit 1; }
	@command -v $(firstword $(CXX)) >/dev/null \
		&& $(PYTHON) -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null \
		|| { echo "A C++ compiler, Python's headers or its venv module is missing. Run: $(APT)" >&2; exit 1; }
