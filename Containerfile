# For platforms on which `cargo xtask image` does not run, and for other architectures:
#
#   docker build -f Containerfile --target olm-operator -t REGISTRY/olm-operator:0.2.0 .
#   docker build -f Containerfile --target dns-status-operator -t REGISTRY/dns-status-operator:0.2.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flags away from procedural macros, which cannot be static. xtask/src/image.rs explains them.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-Ctarget-feature=+crt-static -Csymbol-mangling-version=v0 \
      -Clink-arg=-T -Clink-arg=/src/xtask/commands-last.ld -Clink-arg=-Wl,-z,pack-relative-relocs" \
    cargo build --release --locked --target "$target" --package olm-operator --package dns-status-operator \
 && for name in olm-operator dns-status-operator; do \
      install -D "target/$target/release/$name" "/out/$name/bin/$name" \
      && install -D -m 644 LICENSE "/out/$name/licenses/LICENSE" || exit 1; \
    done \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/olm-operator/etc/ssl/certs/ca-certificates.crt \
 && for name in olm catalog package-server opm configmap-server cpb copy-content cp; do \
      ln -s olm-operator "/out/olm-operator/bin/$name" || exit 1; \
    done

FROM scratch AS dns-status-operator
COPY --from=build /out/dns-status-operator /
ENV PATH=/bin
USER 65532:65532
ENTRYPOINT ["/bin/dns-status-operator"]

FROM scratch AS olm-operator
COPY --from=build /out/olm-operator /
# One heap for all threads, or each would grow to the size of the largest catalog that it has parsed.
ENV PATH=/bin MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
ENTRYPOINT ["/bin/olm-operator"]
