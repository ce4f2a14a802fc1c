#!/usr/bin/env bash
# Builds the files of a release into target/dist, for this Linux host's architecture. It publishes nothing.
# DIST_URL is where the archive is going to be downloaded from, for the krew manifest.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(cargo pkgid | sed 's/.*[#@]//')
host=$(rustc --print host-tuple)
case $host in
  x86_64-*-linux-*) arch=amd64 ;;
  aarch64-*-linux-*) arch=arm64 ;;
  *) echo "error: a release is built on Linux for amd64 or arm64, and this is $host" >&2; exit 2 ;;
esac
build=${CARGO_TARGET_DIR:-target}
binaries=$build/$host/release
dist=target/dist
name=plimsoll-$version-linux-$arch
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# No owner and no time of this machine gets into an archive.
pack() {
  tar --create --dereference --sort=name --owner=0 --group=0 --numeric-owner --mode=a+rX,go-w \
    --mtime="@${SOURCE_DATE_EPOCH:-946684800}" "$@"
}

sha256() {
  sha256sum "$1" | cut -d' ' -f1
}

build_binary() {
  RUSTFLAGS="-C target-feature=+crt-static --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo" \
    cargo build --release --locked --bin plimsoll --target "$host"
}

write_archive() {
  mkdir "$work/archive"
  cp -r "$binaries/plimsoll" LICENSE README.md CHANGELOG.md docs "$work/archive"
  pack -C "$work/archive" plimsoll LICENSE README.md CHANGELOG.md docs | gzip -n > "$dist/$name.tar.gz"
}

write_chart() {
  pack -C deploy --transform='s/^chart/plimsoll/' chart | gzip -n > "$dist/plimsoll-$version.tgz"
}

# Moves a file into the image, and prints the fields of its descriptor.
blob() {
  local digest size
  digest=$(sha256 "$work/$1")
  size=$(wc -c < "$work/$1")
  cp "$work/$1" "$work/image/blobs/sha256/$digest"
  echo "\"mediaType\": \"application/vnd.oci.image.$2\", \"digest\": \"sha256:$digest\", \"size\": $size"
}

# The same image as deploy/Dockerfile's. Older versions of docker load read manifest.json.
write_image() {
  mkdir -p "$work/image/blobs/sha256"
  pack -C "$binaries" plimsoll > "$work/layer"
  cat > "$work/config" <<JSON
{"architecture": "$arch", "os": "linux",
 "config": {"User": "65532:65532", "Entrypoint": ["/plimsoll"], "Labels": {"org.opencontainers.image.title": "plimsoll",
   "org.opencontainers.image.version": "$version", "org.opencontainers.image.licenses": "Apache-2.0"}},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256 "$work/layer")"]}}
JSON
  cat > "$work/manifest" <<JSON
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {$(blob config config.v1+json)}, "layers": [{$(blob layer layer.v1.tar)}]}
JSON
  cat > "$work/image/index.json" <<JSON
{"schemaVersion": 2, "manifests": [{$(blob manifest manifest.v1+json),
 "annotations": {"org.opencontainers.image.ref.name": "plimsoll:$version"}}]}
JSON
  cat > "$work/image/manifest.json" <<JSON
[{"Config": "blobs/sha256/$(sha256 "$work/config")", "RepoTags": ["plimsoll:$version"],
  "Layers": ["blobs/sha256/$(sha256 "$work/layer")"]}]
JSON
  echo '{"imageLayoutVersion": "1.0.0"}' > "$work/image/oci-layout"
  pack -C "$work/image" oci-layout index.json manifest.json blobs > "$dist/$name-oci.tar"
}

# The crates that are linked in, in CycloneDX.
write_sbom() {
  local crate release licence separator=""
  cargo tree --locked --target "$host" --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
    sed 's/ (\*)$//' | tail -n +2 | LC_ALL=C sort -u > "$work/crates"
  {
    echo '{"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1,'
    echo " \"metadata\": {\"component\": {\"type\": \"application\", \"name\": \"plimsoll\", \"version\": \"$version\"}},"
    echo ' "components": ['
    while read -r crate release licence; do
      release=${release#v}
      echo " $separator{\"type\": \"library\", \"name\": \"$crate\", \"version\": \"$release\"," \
        "\"purl\": \"pkg:cargo/$crate@${release//+/%2B}\", \"licenses\": [{\"expression\": \"${licence//\// OR }\"}]}"
      separator=,
    done < "$work/crates"
    echo ']}'
  } > "$dist/$name.cdx.json"
}

write_krew_manifest() {
  cat > "$dist/plimsoll.yaml" <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: plimsoll
spec:
  version: v$version
  shortDescription: Find pods that would stay Pending
  description: Checks a deploy, audits a cluster, and rehearses drains and node upgrades. It only reads.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: $arch}
      uri: "${DIST_URL:+${DIST_URL%/}/}$name.tar.gz"
      sha256: "$(sha256 "$dist/$name.tar.gz")"
      bin: plimsoll
YAML
}

build_binary
rm -rf "$dist"
mkdir -p "$dist"
write_archive
write_chart
write_image
write_sbom
write_krew_manifest
(cd "$dist" && sha256sum -- * > "$work/sums" && cp "$work/sums" SHA256SUMS && cat SHA256SUMS)
