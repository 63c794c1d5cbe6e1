FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /built && mkdir /built/data

# The C library and the public certificate authorities, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /built/bin/schemagate /usr/local/bin/schemagate
COPY --from=build --chown=65532:65532 /built/data /var/lib/schemagate
# Moves the default data folder to /var/lib/schemagate. SCHEMAGATE_DATA_DIR would override the user's file.
ENV XDG_DATA_HOME=/var/lib
# A number, which is what Kubernetes needs to verify runAsNonRoot.
USER 65532:65532
EXPOSE 6650 9650
ENTRYPOINT ["/usr/local/bin/schemagate"]
CMD ["--help"]
