# The program: docker build -t orkestra .
# A typed operator of this workspace: add --build-arg PACKAGE=postgres-operator --build-arg PROGRAM=postgres-operator
# With Helm, for Katalogs that have charts: add --target with-helm --build-context helm=FOLDER, which holds `helm`
FROM rust:1.95-bookworm AS build
ARG PACKAGE=orkestra-cli
ARG PROGRAM=orkestra
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package "$PACKAGE" --bin "$PROGRAM" \
    && cp "target/release/$PROGRAM" /orkestra

# The same Debian release as above. It has glibc, libgcc, CA roots and time zones, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot AS base
LABEL org.opencontainers.image.title="Orkestra" org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY --from=build /orkestra /usr/local/bin/orkestra
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/orkestra/
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/orkestra"]

FROM base AS with-helm
COPY --from=helm --chmod=755 helm /usr/local/bin/helm

# The last stage is the default.
FROM base
