# docs/guides/operating.md describes install, uninstall and deb, and docs/internals/testing.md the other targets.

VENV := .build/venv
TOOLS := $(VENV)/bin
BUILD_PACKAGES := g++ pkg-config libsystemd-dev libssl-dev libsqlite3-dev libxxhash-dev libzstd-dev
NETWORK_PACKAGES := iproute2 util-linux mount
TEST_PACKAGES := $(NETWORK_PACKAGES) nftables dbus-daemon shellcheck python3-venv python3-dbusmock gcc
# The tests of completion and of the man pages.
TEST_PACKAGES += zsh fish man-db
# The kept state directories.
TEST_PACKAGES += xz-utils
# The examples, and systemd-analyze for their units.
TEST_PACKAGES += socat jq systemd
# The file systems that tests mount, and strace, which makes their calls fail.
TEST_PACKAGES += e2fsprogs exfatprogs exfat-fuse ntfs-3g bindfs strace
# A client and a server to run over a stream.
TEST_PACKAGES += rsync
# To install the Python package from a repository.
TEST_PACKAGES += git
# For a test to make compressed blocks.
TEST_PACKAGES += zstd
# The benchmark's servers are unpacked, not installed. Their clients are installed.
BENCH_SERVERS := nats-server mosquitto serf syncthing iperf3
BENCH_PACKAGES := rsync socat openssl mosquitto-clients
BENCH_VENV := .build/bench-venv
DEB_PACKAGES := debhelper dpkg-dev
SYSTEMD_TEST_PACKAGES := debootstrap systemd-container lintian git
ARM64_TEST_PACKAGES := qemu-system-arm qemu-user-static arch-test e2fsprogs lintian
RADIO_TEST_PACKAGES := mmdebstrap qemu-system-x86 cpio e2fsprogs
TYPED_PYTHON := $(wildcard scripts/*.py examples/*.py examples/*/*.py clients/python/*.py clients/python/peerd/*.py)
SWIFT_EXAMPLES := $(wildcard examples/*/Package.swift examples/*/Sources)
SHELL_SCRIPTS := .ci/run debian/postinst $(wildcard scripts/*.sh examples/*.sh examples/*/*.sh)
# Each release has a file there, named after its commit.
RELEASES ?= $(basename $(notdir $(wildcard Tests/Upgrade/releases/*.toml)))
NATIVE_ARCH := $(shell dpkg --print-architecture 2>/dev/null)
# Only the command line sets it, since other tools put an ARCH of their own in the environment.
ARCH := $(NATIVE_ARCH)

# The black-box tests mostly wait, so they run two to a core.
JOBS ?= $(shell echo $$((2 * $$(nproc))))

.PHONY: build test lint unit-test simulation-test black-box-test format demo bench clean build-packages test-tools
.PHONY: outside install uninstall deb simulate test-slow test-upgrade test-systemd test-radio soak fuzz
.PHONY: test-fresh test-arm64 reference
.NOTPARALLEL:

# Nothing is built if PEERD_BIN names binaries to use, or if the last build is current. So
# `make && sudo make install` works although root has no Swift.
BINARIES := $(if $(PEERD_BIN),,.build/built)

# The Swift runtime needs the C++ library, and loading that as a shared one is a third of the time that
# peerctl takes to start. The linker is shown a folder that has only the static one.
# Exporting no symbols lets it drop the code that a program does not use. With no run path, the loader
# does not look for libraries beside the program first.
RELEASE_BUILD = mkdir -p .build/static && ln -sf "$$(g++ -print-file-name=libstdc++.a)" .build/static/ && \
	$(1) swift build -c release --static-swift-stdlib --disable-local-rpath -Xlinker "-L$(CURDIR)/.build/static" -Xlinker --no-export-dynamic

build: build-packages
	$(RELEASE_BUILD)
	@touch .build/built

.build/built: Package.swift $(shell find Sources)
	@$(MAKE) --no-print-directory build

install: $(BINARIES)
	@scripts/install.sh install

uninstall:
	@scripts/install.sh uninstall

ifeq ($(ARCH),$(NATIVE_ARCH))
deb: $(BINARIES)
	@scripts/install-packages.sh $(DEB_PACKAGES)
	@scripts/build-deb.sh .build/deb
else ifeq ($(NATIVE_ARCH)-$(ARCH),amd64-arm64)
deb:
	scripts/in-cross-root.sh scripts/build-arm64.sh release
	@scripts/in-cross-root.sh env PEERD_BIN=.build/arm64/release scripts/build-deb.sh .build/deb-arm64 arm64
else
deb:
	$(error ARCH may be $(NATIVE_ARCH), or arm64 on an amd64 machine, but not $(ARCH))
endif

test: lint unit-test simulation-test black-box-test

lint: build-packages test-tools
	swift format lint --strict --recursive --parallel Package.swift Sources Tests $(SWIFT_EXAMPLES)
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	shellcheck $(SHELL_SCRIPTS)
	scripts/check-layers.py
	scripts/fuzz.sh --check
	$(if $(TYPED_PYTHON),$(TOOLS)/mypy --strict $(TYPED_PYTHON))

unit-test: build-packages
	swift test -Xswiftc -warnings-as-errors

outside:
	@scripts/install-packages.sh git
	scripts/build-outside.sh .build/outside

black-box-test: build outside test-tools
	$(TOOLS)/pytest Tests/BlackBox -n $(JOBS) $(PYTEST_ARGS)

simulate: build-packages
	$(call RELEASE_BUILD,PEERD_SIMULATION=1) --product Simulation
	.build/release/Simulation $(or $(SEEDS),1-20000)
	$(if $(SEEDS),,.build/release/Simulation fleet 1000)

simulation-test:
	@$(MAKE) --no-print-directory simulate SEEDS=1-200
	.build/release/Simulation fleet 200

fuzz:
	@scripts/fuzz.sh

test-slow: $(BINARIES) test-tools
	@scripts/install-packages.sh wireguard-go wireguard-tools
	$(TOOLS)/pytest Tests/Slow $(PYTEST_ARGS)

test-upgrade: $(BINARIES) test-tools
	@scripts/install-packages.sh git
	for commit in $(RELEASES); do scripts/test-upgrade.sh $$commit -n $(JOBS) $(PYTEST_ARGS) || exit; done

soak: $(BINARIES) test-tools
	@PYTHONPATH=Tests/BlackBox $(TOOLS)/python Tests/Soak/soak.py

test-fresh:
	@scripts/install-packages.sh mmdebstrap git
	scripts/test-fresh.sh

test-arm64: $(BINARIES) test-tools
	$(if $(filter amd64,$(NATIVE_ARCH)),,$(error This emulates arm64 on an amd64 machine))
	@$(MAKE) --no-print-directory deb ARCH=arm64
	scripts/in-cross-root.sh scripts/build-arm64.sh tests
	@scripts/install-packages.sh $(ARM64_TEST_PACKAGES)
	$(TOOLS)/pytest Tests/Arm64 $(PYTEST_ARGS)

test-systemd: deb test-tools
	@scripts/install-packages.sh $(SYSTEMD_TEST_PACKAGES)
	for commit in $(RELEASES); do scripts/build-release.sh $$commit .build/released/$$commit deb || exit; done
	$(TOOLS)/pytest Tests/Systemd -n $(JOBS) $(PYTEST_ARGS)

test-radio: $(BINARIES)
	@scripts/install-packages.sh $(RADIO_TEST_PACKAGES)
	scripts/radio-vm.sh python3 -m pytest Tests/Radio $(PYTEST_ARGS)

reference: $(BINARIES)
	scripts/make-reference.py

format: test-tools
	swift format --in-place --recursive --parallel Package.swift Sources Tests $(SWIFT_EXAMPLES)
	$(TOOLS)/ruff format

demo: build
	@scripts/install-packages.sh $(NETWORK_PACKAGES)
	@scripts/demo.sh

bench: $(BINARIES) test-tools $(BENCH_VENV)/installed
	@scripts/install-packages.sh $(BENCH_PACKAGES)
	@scripts/install-packages.sh --unpack .build/unpacked $(BENCH_SERVERS)
	@PYTHONPATH=Tests/BlackBox $(TOOLS)/python Tests/Benchmarks/bench.py $(BENCH_ARGS)

clean:
	rm -rf .build .mypy_cache .ruff_cache
	find . -type d \( -name __pycache__ -o -name .pytest_cache \) -prune -exec rm -rf {} +

build-packages:
	@scripts/install-swift.sh
	@scripts/install-packages.sh $(BUILD_PACKAGES)

test-tools:
	@scripts/install-packages.sh $(TEST_PACKAGES)
	@scripts/install-packages.sh --unpack .build/unpacked avahi-daemon avahi-utils openssh-server openssh-client
	@scripts/install-packages.sh --unpack .build/unpacked systemd-resolved
	@$(MAKE) --no-print-directory --silent $(VENV)/installed

$(VENV)/installed: Tests/requirements.txt
	echo "Installing the Python test tools in $(VENV)"
	/usr/bin/python3 -m venv --clear $(VENV)
	$(TOOLS)/pip install --quiet --requirement $<
	touch $@

$(BENCH_VENV)/installed: Tests/Benchmarks/requirements.txt
	@echo "Installing the benchmark's libraries in $(BENCH_VENV)"
	@/usr/bin/python3 -m venv --clear $(BENCH_VENV)
	@$(BENCH_VENV)/bin/pip install --quiet --requirement $<
	@touch $@
