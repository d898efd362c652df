# One machine with every part. docs/operations.md says what goes in .env and tls/.
name: ibeam

x-ibeam: &ibeam
  build: { context: .., dockerfile: deploy/Containerfile }
  init: true
  restart: unless-stopped
  ulimits: { core: 0 }

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ibeam
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it in .env}

services:
  server:
    <<: *ibeam
    command: serve --listen 0.0.0.0:7800 --tls-certificate /tls/certificate.pem --tls-key /tls/key.pem
    ports: ["7800:7800"]
    stop_grace_period: 40s
    environment:
      <<: *s3-keys
      AWS_ENDPOINT: http://s3:8333
      AWS_ALLOW_HTTP: "true"
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    volumes: ["server:/var/lib/ibeam", "./config.toml:/var/lib/ibeam/config.toml:ro", "./tls:/tls:ro"]
    networks:
      stores:
      default: { aliases: ["${IBEAM_HOST:?set it in .env}"] }
    healthcheck:
      test: curl --fail --silent --insecure https://localhost:7800/healthz
    depends_on:
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy }

  # It holds one team's key, so it starts only when asked: docker compose --profile worker up
  worker:
    <<: *ibeam
    profiles: [worker]
    command: worker
    environment:
      IBEAM_SERVER: https://${IBEAM_HOST}:7800
      IBEAM_TOKEN:
      IBEAM_KEY:
    volumes: ["worker:/var/lib/ibeam", "./config.toml:/var/lib/ibeam/config.toml:ro"]
    # Its own sandbox needs user namespaces, and to mount /proc.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    depends_on: [server, temporal]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: ibeam
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [stores]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username ibeam
      interval: 5s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -dir=/data -ip=s3 -ip.bind=0.0.0.0 -master.telemetry=false -s3
    environment: *s3-keys
    volumes: ["s3:/data"]
    networks: [stores]
    healthcheck:
      # Also makes the bucket.
      test: echo s3.bucket.create -name ibeam | weed shell -master=s3:9333; wget -q -O /dev/null http://s3:8888/buckets/ibeam/
      interval: 10s

  # The development server, with a database file. Name your own cluster in config.toml if you have one.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: >-
      server start-dev --headless --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
      --dynamic-config-value frontend.enableServerVersionCheck=false
    volumes: ["temporal:/home/temporal"]

networks:
  # The worker's commands have its network, and must not reach these.
  stores: { internal: true }

volumes: { server: {}, worker: {}, postgres: {}, s3: {}, temporal: {} }
