# Needs three secrets of your own in .env; see docs/operations.md.
x-nextpick: &nextpick
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  volumes: [data:/data]
  env_file: [{ path: .env, required: false }]
  environment:
    NEXTPICK_DATA_DIR: /data
    NEXTPICK_DATABASE_URL: postgresql://nextpick@database/nextpick
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    NEXTPICK_ADMIN_KEY: ${NEXTPICK_ADMIN_KEY:?set NEXTPICK_ADMIN_KEY in .env}
    NEXTPICK_API_KEY: ${NEXTPICK_API_KEY:?set NEXTPICK_API_KEY in .env}
  depends_on:
    database: { condition: service_healthy }

services:
  api:
    <<: *nextpick
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *nextpick
    command: [worker, --heartbeat, /tmp/heartbeat]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
      interval: 30s
      start_period: 30s

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: [database:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: nextpick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextpick]
      interval: 5s
      retries: 12

volumes:
  data:
  database:
