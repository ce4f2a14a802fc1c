CASES ?= 1000
SEED ?= 1
SECONDS ?= 60
CHARTS ?= tests/fixtures/upgrades
IMAGE ?= plimsoll:0.2.0
BUILDER ?= docker build
HOST = $(shell rustc --print host-tuple)
PREVIOUS ?= 0657fce
TOOLS = $(or $(PLIMSOLL_TEST_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plimsoll/tools/k8s-1.34.3/bin)

.PHONY: demo test lint test-old differential rollouts drains node-upgrades targets resets upgrades bench fuzz generate image dist test-dist

demo: ## Start the server on a snapshot and send it the five examples
	cargo build --locked --bins
	cargo run --locked --quiet --example demo -- "$(or $(CARGO_TARGET_DIR),target)/debug/plimsoll"

test: ## Every test, most against a real control plane; it installs the programs that they need
	cargo test --locked

lint: ## Formatting, clippy and shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	shellcheck .ci/run deploy/dist.sh

test-old: ## The chart, the examples, upgrades and targets on Kubernetes 1.20.3 with Helm 3
	PLIMSOLL_TEST_KUBERNETES=1.20.3 cargo test --locked --test integration -- chart::install chart::a_users chart::disruptions examples:: as_helm_3 random_targets

differential: ## CASES random cases against the real scheduler, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_cases -- --nocapture

rollouts: ## CASES random rollouts under the real controllers, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_rollouts -- --nocapture

drains: CASES = 300
drains: ## CASES random clusters under the real kubectl drain, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_drains -- --nocapture

node-upgrades: CASES = 200
node-upgrades: ## CASES random clusters whose nodes are all upgraded, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_node_upgrades -- --nocapture

targets: CASES = 300
targets: ## CASES random pods, Services and jobs against a real Prometheus, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_targets -- --nocapture

resets: CASES = 300
resets: ## CASES random hand edits under real Helm and kubectl apply, from SEED on
	PLIMSOLL_CASES=$(CASES) PLIMSOLL_SEED=$(SEED) cargo test --locked --test integration random_resets -- --nocapture

upgrades: ## Real upgrades of the charts in the folder CHARTS, each beside what check predicts
	PLIMSOLL_CHARTS="$(abspath $(CHARTS))" cargo test --locked --test integration upgrades:: -- --skip node_upgrades --nocapture

bench: ## Plimsoll, a do-nothing handler and OPA; PARTS picks some of: rates scale scrape what-if node-upgrade growth awkward irregular reviews files overload tenants soak apply watch
	PLIMSOLL_SEED=$(SEED) cargo bench --locked --features internals --bench bench -- $(PARTS)

fuzz: ## Each parser for SECONDS; needs cargo-fuzz and a nightly toolchain
	cargo +nightly fuzz run --fuzz-dir .ci/fuzz quantity -- -max_total_time=$(SECONDS)
	cargo +nightly fuzz run --fuzz-dir .ci/fuzz field_path -- -max_total_time=$(SECONDS)

generate: ## The CRDs, the plain manifests, and the output that the docs show
	PLIMSOLL_UPDATE_DOCS=1 cargo test --locked --test integration docs::
	cargo run --locked --quiet -- crds > deploy/chart/crds/policies.yaml
	PATH="$(TOOLS):$$PATH" helm template plimsoll deploy/chart -n plimsoll-system --kube-version 1.34.0 > deploy/manifests.yaml

image: ## The image from a binary compiled on this Linux host, with no base image to pull
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --bin plimsoll --target $(HOST)
	mkdir -p target/image && cp target/$(HOST)/release/plimsoll target/image/
	$(BUILDER) --build-arg BINARY=prebuilt -f deploy/Dockerfile -t $(IMAGE) target/image

dist: ## The files of a release, in target/dist
	deploy/dist.sh

test-dist: dist ## Those files and an install from git, outside the checkout, and an upgrade from the commit PREVIOUS
	mkdir -p target/previous && git archive $(PREVIOUS) | tar -x -C target/previous
	cd target/previous && cargo build --locked --bin plimsoll --target-dir target
	cargo install --locked --force --git "file://$(CURDIR)" --root target/installed --target-dir target/installed/build $(INSTALL_FLAGS) plimsoll
	cargo test --locked --test integration chart::dist -- --ignored
