# Every target sets up what it needs. The machine only has to have Rust, Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: all build demo test test-long test-reversed lint format bench docs dist clean

all: lint test

build: $(VENV)/.build
	$(BIN)/maturin develop --release --quiet

# `make demo ARGS="file.parquet --values price --by user"` runs it on your own data.
demo: build $(VENV)/.demo
	$(BIN)/python examples/demo.py $(ARGS)

test: build $(VENV)/.test
	cargo test --profile tests --locked --workspace --exclude raddle-py
	$(BIN)/pytest -n auto --maxprocesses 8 --no-long $(ARGS)

# What `make test` leaves out: every GPU but the first, the sweeps on GPUs, the checks of GPU
# kernels, and valgrind.
test-long: build $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 8 -m long $(ARGS)

# The CUDA stand-in runs blocks and threads backwards, which exposes a missing barrier. These
# files reach the kernels that use barriers, shared memory or atomics. The test of sets takes
# minutes, and its sorts have tests of their own.
COOPERATIVE := axes compat/test_hsa.py compat/test_numba_cuda_barriers.py compiler/test_launches.py gpu/test_kernels.py \
	gpu/test_raw_kernel.py gpu/test_scatters.py gpu/test_sorts.py gpu/test_tiles.py \
	index/test_indexing.py per_segment/test_gpu_teams.py segments/test_construction.py
test-reversed: build $(VENV)/.test
	CUDA_STANDIN_REVERSED=1 $(BIN)/pytest -n auto --maxprocesses 8 -m "not slow" \
		-k "cuda:0 and not (_compile or sets_and_searching)" $(COOPERATIVE:%=tests/%) $(ARGS)

lint: build $(VENV)/.lint
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python scripts/write_stubs.py | diff - python/raddle/_api/elementwise.pyi
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest raddle --mypy-config-file pyproject.toml --allowlist python/stubtest-allowlist.txt

format: build $(VENV)/.lint
	$(BIN)/python scripts/write_stubs.py >$(VENV)/stub && mv $(VENV)/stub python/raddle/_api/elementwise.pyi
	cargo fmt
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

# `make bench ARGS=cuda:0` races on a GPU instead. CuPy, JAX and Numba-CUDA join in if $(VENV) has them.
ON_GPU := $(filter cuda cuda:% opencl opencl:%,$(firstword $(ARGS)))
bench: build $(VENV)/.bench$(if $(ON_GPU),-gpu)
	$(BIN)/python -m benchmarks$(if $(ON_GPU),.gpu) $(ARGS)

docs: build $(VENV)/.docs
	$(BIN)/mkdocs build

# Zig links against an old glibc, so that the wheel suits any current Linux.
dist: $(VENV)/.build $(VENV)/.dist
	$(BIN)/maturin sdist --out dist
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --out dist $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

clean:
	rm -rf target dist site $(VENV) python/raddle/*.so

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@

# One stamp for each dependency group of pyproject.toml.
$(addprefix $(VENV)/.,build demo test lint bench bench-gpu docs dist): $(VENV)/.%: pyproject.toml | $(VENV)/.created
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
