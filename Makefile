# Each target installs what it lacks, and says so. Tools and interpreters go in the user's cache.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/truestack
TOOLS := $(CACHE)/venv/bin
JOBS := $(shell nproc)
CMAKE_OPTIONS ?=
PYTEST_OPTIONS ?= --short
CXX_FILES = $(shell find src tests -name '*.cpp' -o -name '*.h' -o -name '*.hpp' -o -name '*.c')

BUILD_PACKAGES := g++ clang cmake ninja-build python3 libbpf-dev libcli11-dev libelf-dev libfmt-dev \
  libdw-dev libiberty-dev liblzma-dev libminizip-dev libprotozero-dev libzstd-dev zlib1g-dev \
  libcurl4-openssl-dev libdebuginfod-dev libutf8proc-dev rapidjson-dev
PERF_PACKAGE := $(if $(shell grep -i ubuntu /etc/os-release),linux-tools-generic,linux-perf)
# libc6-dbg is here because it can upgrade the C library, which must not happen during a build.
TEST_BUILD_PACKAGES := libc6-dbg libgmock-dev libgtest-dev librapidcheck-dev
TEST_PACKAGES := gdb git libjemalloc2 python3-dev python3-venv \
  pkg-config valgrind $(PERF_PACKAGE) $(if $(shell command -v go),,golang-go) $(if $(shell command -v npm),,npm) \
  xz-utils $(if $(shell command -v rustc),,rustc) \
  musl-tools openssl procps tmux fish zsh fonts-dejavu-core $(if $(shell command -v chromium || command -v chromium-browser),,chromium)
# Other ways of running Python. None of these starts a service.
HOST_PACKAGES := apache2-bin libapache2-mod-wsgi-py3 patchelf pypy3 runsc uwsgi-core uwsgi-plugin-python3

PLATFORM_PACKAGES := curl debian-archive-keyring e2fsprogs mmdebstrap qemu-system-arm qemu-system-x86

PLATFORMS := manylinux_2_17_x86_64 manylinux_2_17_aarch64 musllinux_1_2_x86_64
PLATFORM ?= manylinux_2_17_$(shell uname -m)
PACKAGING = PATH="$(TOOLS):$$PATH" CMAKE_ARGS="$(CMAKE_OPTIONS)"

# $(call configure,PRESET) and $(call compile,PRESET,TARGETS), in build/PRESET.
configure = cmake --preset $(1) --log-level=WARNING $(CMAKE_OPTIONS)
compile = cmake --build build/$(1) -j $(JOBS) --target $(2)
# $(call tidy,PRESET): clang-tidy on each unit of that build, but for the generated ones.
tidy = grep -oP '"file": "\K[^"]*' build/$(1)/compile_commands.json | grep -v "/$(1)/embedded/" | \
  sort -u | xargs -d '\n' -P $(JOBS) -n 1 $(TOOLS)/clang-tidy --quiet -p build/$(1)

.PHONY: build demo wheel release release-check test unit-test system-test lint sanitize \
  platforms separate cross-quick fuzz bench stress collector \
  interpreters tools test-tools host-tools release-tools cross-tools test-packages test-build

build:
	@scripts/install-packages.sh $(BUILD_PACKAGES)
	$(call configure,release)
	$(call compile,release,truestack libraries)

demo: build
	build/release/truestack record -o build/demo.truestack -- python3 examples/word_count.py
	@echo "Next: build/release/truestack report build/demo.truestack --lines"

wheel: release-tools
	$(PACKAGING) packaging/build-wheel.sh dist $(PLATFORM)

release: release-tools
	$(PACKAGING) packaging/build-release.sh dist $(PLATFORMS)

# All that is too slow for each change.
release-check: release separate sanitize host-tools
	$(MAKE) test PYTEST_OPTIONS=
	$(MAKE) platforms collector

# Runs the wheels that are in dist.
platforms: release-tools test-build test-tools
	@scripts/install-packages.sh $(PLATFORM_PACKAGES)
	$(TOOLS)/pytest -v tests/release

test: unit-test system-test

unit-test: test-build
	$(call compile,release,unit_tests)
	build/release/tests/unit_tests --gtest_brief=1

system-test: test-build test-tools
	$(TOOLS)/pytest -q $(PYTEST_OPTIONS)

lint: tools viewer/node_modules
	@echo clang-format
	@$(TOOLS)/clang-format --dry-run --Werror $(CXX_FILES)
	$(TOOLS)/ruff format --check .
	$(TOOLS)/ruff check .
	$(TOOLS)/mypy
	npm --prefix viewer --silent run lint
	scripts/check_layers.py
	$(call configure,lint)
	@echo clang-tidy
	@$(TOOLS)/clang-tidy --quiet -p build/lint/bpf src/engines/bpf/kernel/sampler.c
	@$(call tidy,lint)

sanitize: test-packages
	$(call configure,sanitize)
	$(call compile,sanitize,unit_tests)
	build/sanitize/tests/unit_tests --gtest_brief=1

# A file that is compiled with its folder can lack an include, and hides from a few of tidy's checks.
separate: tools
	$(call configure,separate)
	$(call compile,separate,all)
	@$(call tidy,separate)

# Only the files that name a processor.
cross-quick: cross-tools
	grep -rlE '__(aarch64|x86_64)__' src --include='*.cpp' | \
	  xargs aarch64-linux-gnu-g++ -std=c++20 -fsyntax-only -Wall -Werror -Isrc -idirafter /usr/include

fuzz: build test-tools
	@scripts/install-packages.sh clang-19 libclang-rt-19-dev llvm-19
	tests/fuzz/walkers.py
	tests/fuzz/run.sh 20 all tests/fixtures
	tests/fuzz/build.sh fuzz_source
	mkdir -p build/fuzz/corpus/source
	build/fuzz/fuzz_source -max_total_time=60 -max_len=4096 -artifact_prefix=build/fuzz/source- \
	  build/fuzz/corpus/source tests/system/targets tests/fuzz/targets
	tests/fuzz/build.sh fuzz_channel
	mkdir -p build/fuzz/corpus/channel
	build/fuzz/fuzz_channel -max_total_time=60 -artifact_prefix=build/fuzz/channel- \
	  build/fuzz/corpus/channel

bench: build test-tools
	bench/install-peers.sh
	bench/accuracy.py
	bench/busy.py
	bench/cost.py
	bench/start_up.py
	bench/trampolines.py
	bench/count.py
	bench/memory.py
	bench/cost.py --version 3.13 --rate 1000 --samplers bpf-native timer-native pause-native py-spy-native
	bench/native.py
	bench/switches.py
	bench/tasks.py
	bench/tasks.py --library trio
	bench/tasks.py --library gevent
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

test-build: test-packages
	$(call configure,release) -DTRUESTACK_TESTS=ON
	$(call compile,release,truestack libraries print_locations step_walker)

test-tools: interpreters
	tests/tools.sh

host-tools: test-tools
	@scripts/install-packages.sh $(HOST_PACKAGES)
	tests/tools.sh --hosts

release-tools: tools
	@$(TOOLS)/pip install --quiet --disable-pip-version-check -r packaging/requirements.txt

cross-tools:
	@scripts/install-packages.sh $(BUILD_PACKAGES) g++-aarch64-linux-gnu

test-packages:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_BUILD_PACKAGES)

tools: test-packages
	@scripts/install-packages.sh $(TEST_PACKAGES)
	@cmp -s requirements-dev.txt $(CACHE)/venv/installed || { \
	  echo "Installing the test and lint tools in $(CACHE)/venv" && \
	  python3 -m venv $(CACHE)/venv && $(TOOLS)/pip install --quiet -r requirements-dev.txt && \
	  cp requirements-dev.txt $(CACHE)/venv/installed; }
