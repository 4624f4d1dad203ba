# The program: docker build -t orkestra .
# A typed operator of this workspace: add --build-arg PACKAGE=postgres-operator --build-arg PROGRAM=postgres-operator
# With Helm, for Katalogs that have charts: add --target with-helm --build-context helm=FOLDER, which holds `helm`
# CronJob Guardian: add --target cronjob-guardian
# A program that is built already: add --build-context build=FOLDER, or build-guardian=FOLDER for Guardian

# Its glibc must be no newer than that of `system`.
FROM rust:1.95-slim-trixie AS source
WORKDIR /source
COPY . .

FROM source AS build
ARG PACKAGE=orkestra-cli
ARG PROGRAM=orkestra
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --profile dist --locked --package "$PACKAGE" --bin "$PROGRAM" \
    && cp "target/dist/$PROGRAM" /orkestra

FROM source AS build-guardian
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --profile dist --locked --package cronjob-guardian --bin cronjob-guardian \
    && cp target/dist/cronjob-guardian /cronjob-guardian

# Naming libc6 and libgcc-s1 brings their security updates. tzdata-legacy has names such as US/Eastern.
FROM debian:trixie-slim AS system
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libc6 libgcc-s1 tzdata tzdata-legacy
COPY .ci/image/gather /usr/local/bin/
RUN gather /gathered

FROM scratch AS base
LABEL org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY --from=system /gathered/root /
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/orkestra/
ENV PATH=/usr/local/bin
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080

FROM base AS cronjob-guardian
LABEL org.opencontainers.image.title="CronJob Guardian"
# Group 0, for the arbitrary user that OpenShift assigns.
COPY --from=system --chown=65532:0 /gathered/writable /
COPY --from=build-guardian --chmod=755 cronjob-guardian /usr/local/bin/cronjob-guardian
# SQLite's file is in the working directory unless a setting says otherwise.
WORKDIR /data
ENTRYPOINT ["/usr/local/bin/cronjob-guardian"]
CMD ["run"]

FROM base AS orkestra
LABEL org.opencontainers.image.title="Orkestra"
COPY --from=build --chmod=755 orkestra /usr/local/bin/orkestra
ENTRYPOINT ["/usr/local/bin/orkestra"]

FROM orkestra AS with-helm
COPY --from=helm --chmod=755 helm /usr/local/bin/helm

# The last stage is the default.
FROM orkestra
