# From the root of the repository: docker build -f examples/cronjob-guardian/Dockerfile -t cronjob-guardian .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package cronjob-guardian --bin cronjob-guardian \
    && cp target/release/cronjob-guardian /cronjob-guardian \
    && mkdir /data

# The same Debian release as above. It holds glibc, libgcc, CA roots and time zones, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="CronJob Guardian" org.opencontainers.image.licenses="MIT OR Apache-2.0"
COPY --from=build /cronjob-guardian /usr/local/bin/cronjob-guardian
COPY --from=build --chown=65532:65532 /data /data
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/cronjob-guardian/
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# SQLite's file is in the working directory unless a setting says otherwise.
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/cronjob-guardian"]
CMD ["run"]
