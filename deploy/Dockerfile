# A static binary in an otherwise empty image.
#
#   docker build -f deploy/Dockerfile -t plimsoll:0.2.0 .
#
# BINARY=prebuilt skips the compiler, and takes the file `plimsoll` from the build context (see `make image`).
ARG BINARY=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /src
COPY . .
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --bin plimsoll --target "$target" \
    && cp "target/$target/release/plimsoll" /plimsoll

FROM scratch AS prebuilt
COPY plimsoll /plimsoll

FROM ${BINARY} AS binary

FROM scratch
LABEL org.opencontainers.image.title="plimsoll" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=binary /plimsoll /plimsoll
USER 65532:65532
ENTRYPOINT ["/plimsoll"]
