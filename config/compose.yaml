# A standalone Pulsar broker that clients can reach only through the proxy, at pulsar://localhost:6650.
#   export SCHEMAGATE_ADMIN_TOKEN=$(openssl rand -hex 16)
#   docker compose --file config/compose.yaml up --build
name: schemagate

services:
  schemagate:
    build: ..
    command: [run]
    environment:
      SCHEMAGATE_PULSAR: pulsar://pulsar:6650
      SCHEMAGATE_PULSAR_ADMIN: http://pulsar:8080
      SCHEMAGATE_LISTEN: 0.0.0.0:6650
      SCHEMAGATE_ADMIN: 0.0.0.0:9650
      SCHEMAGATE_ADMIN_TOKEN_FILE: /run/secrets/admin-token
    ports:
      - 127.0.0.1:6650:6650
      - 127.0.0.1:9650:9650
    secrets: [admin-token]
    volumes:
      - contracts:/var/lib/schemagate
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than limits.drain_timeout.
    stop_grace_period: 25s
    depends_on:
      pulsar:
        condition: service_healthy

  pulsar:
    image: apachepulsar/pulsar:4.2.4
    command: [bin/pulsar, standalone, --advertised-address, pulsar, --no-functions-worker, --no-stream-storage]
    volumes:
      - messages:/pulsar/data
    healthcheck:
      test: [CMD, bin/pulsar-admin, namespaces, policies, public/default]
      interval: 10s
      timeout: 20s
      start_period: 2m

secrets:
  admin-token:
    environment: SCHEMAGATE_ADMIN_TOKEN

volumes:
  contracts:
  messages:
