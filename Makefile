# Each target installs what it lacks, and says so. Tools and interpreters go in the user's cache.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/truestack
TOOLS := $(CACHE)/venv/bin
JOBS := $(shell nproc)
CMAKE_OPTIONS ?=
CXX_FILES = $(shell find src tests -name '*.cpp' -o -name '*.h' -o -name '*.hpp' -o -name '*.c')

BUILD_PACKAGES := g++ clang cmake ninja-build python3 libbpf-dev libcli11-dev libelf-dev libfmt-dev \
  libdw-dev libiberty-dev liblzma-dev libminizip-dev libprotozero-dev libzstd-dev nlohmann-json3-dev zlib1g-dev \
  libcurl4-openssl-dev libdebuginfod-dev libutf8proc-dev rapidjson-dev
PERF_PACKAGE := $(if $(shell grep -i ubuntu /etc/os-release),linux-tools-generic,linux-perf)
TEST_PACKAGES := ccache gdb git libgmock-dev libgtest-dev librapidcheck-dev python3-dev python3-venv \
  pkg-config valgrind $(PERF_PACKAGE) $(if $(shell command -v go),,golang-go) $(if $(shell command -v npm),,npm) \
  libc6-dbg libdebuginfod1 xz-utils $(if $(shell command -v rustc),,rustc) \
  libcurl4 musl-tools openssl procps tmux fish zsh fonts-dejavu-core $(if $(shell command -v chromium || command -v chromium-browser),,chromium)

# With the compiler's name and flags of test-build, so that ccache already has the objects.
PACKAGING = PATH="$(TOOLS):$$PATH" CMAKE_CXX_COMPILER_LAUNCHER=ccache CXX="$${CXX:-c++}" CMAKE_ARGS="$(CMAKE_OPTIONS)"

.PHONY: build collector demo wheel release release-check test lint sanitize cross cross-tools fuzz bench stress interpreters tools test-build

build:
	@scripts/install-packages.sh $(BUILD_PACKAGES)
	cmake --preset release --log-level=WARNING $(CMAKE_OPTIONS)
	cmake --build build/release -j $(JOBS) --target truestack libraries

demo: build
	build/release/truestack record -o build/demo.truestack -- python3 examples/word_count.py
	@echo "Next: build/release/truestack report build/demo.truestack --lines"

wheel: tools
	$(PACKAGING) CCACHE_BASEDIR=$(CURDIR) scripts/build-wheel.sh dist

release: tools
	$(PACKAGING) scripts/build-release.sh dist

release-check: release
	@scripts/install-packages.sh debootstrap
	PATH="$(TOOLS):$$PATH" tests/release/run.sh "$$(ls -t dist/*.whl | head -n 1)"

test: test-build interpreters
	tests/tools.sh
	build/release/tests/unit_tests --gtest_brief=1
	$(TOOLS)/pytest -q

lint: test-build viewer/node_modules
	@echo clang-format
	@$(TOOLS)/clang-format --dry-run --Werror $(CXX_FILES)
	$(TOOLS)/ruff format --check .
	$(TOOLS)/ruff check .
	$(TOOLS)/mypy
	npm --prefix viewer --silent run lint
	scripts/check_layers.py
	@echo clang-tidy
	@$(TOOLS)/clang-tidy --quiet -p build/release/bpf src/engines/bpf/kernel/sampler.c
	@$(TOOLS)/clang-tidy --quiet --config-file=src/engines/bpf/kernel/.clang-tidy tests/support/host_walker.c -- -Isrc
	@printf '%s\n' $(filter %.cpp,$(CXX_FILES)) | xargs -P $(JOBS) -n 4 $(TOOLS)/clang-tidy --quiet -p build/release

sanitize: tools
	cmake --preset sanitize --log-level=WARNING $(CMAKE_OPTIONS)
	cmake --build build/sanitize -j $(JOBS) --target unit_tests
	build/sanitize/tests/unit_tests --gtest_brief=1

cross-tools:
	@scripts/install-packages.sh $(BUILD_PACKAGES) g++-aarch64-linux-gnu

cross: cross-tools
	cmake --preset aarch64 --log-level=WARNING $(CMAKE_OPTIONS)
	cmake --build build/aarch64 -j $(JOBS) --target cli perfmap_static

fuzz: build interpreters
	@scripts/install-packages.sh libclang-rt-dev llvm
	tests/fuzz/walkers.py
	tests/fuzz/run.sh 20 all tests/fixtures
	tests/fuzz/build.sh fuzz_source
	mkdir -p build/fuzz/corpus/source
	build/fuzz/fuzz_source -max_total_time=60 -max_len=4096 -artifact_prefix=build/fuzz/source- \
	  build/fuzz/corpus/source tests/system/targets

bench: build interpreters
	bench/install-peers.sh
	bench/accuracy.py
	bench/cost.py
	bench/trampolines.py
	bench/count.py
	bench/cost.py --version 3.13 --rate 1000 --samplers bpf-native pause-native py-spy-native
	bench/native.py
	bench/switches.py
	bench/tasks.py
	$(TOOLS)/python bench/viewer.py

stress: build interpreters
	bench/stress.py

collector: build tools
	tests/collector/build.sh
	$(TOOLS)/pytest -q tests/collector

interpreters: tools
	@scripts/install-interpreters.sh $(CACHE)/pythons

viewer/node_modules: viewer/package-lock.json | tools
	npm --prefix viewer ci --loglevel=error --no-audit --no-fund

test-build: tools
	cmake --preset release --log-level=WARNING -DTRUESTACK_TESTS=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache $(CMAKE_OPTIONS)
	CCACHE_BASEDIR=$(CURDIR) cmake --build build/release -j $(JOBS)

tools:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@cmp -s requirements-dev.txt $(CACHE)/venv/installed || { \
	  echo "Installing the test and lint tools in $(CACHE)/venv" && \
	  python3 -m venv $(CACHE)/venv && $(TOOLS)/pip install --quiet -r requirements-dev.txt && \
	  cp requirements-dev.txt $(CACHE)/venv/installed; }
