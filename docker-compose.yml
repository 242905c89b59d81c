# Needs three secrets, and has no default for any. docs/deployment.md shows how to make them.
name: hingeon

x-servers: &servers
  HINGEON_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  HINGEON_DATABASE_URL: postgresql://hingeon:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/hingeon
  HINGEON_STORAGE_URL: file:///srv/uploads
  HINGEON_DATA_DIR: /var/lib/hingeon
  HINGEON_DRAIN_SECONDS: "25"

x-hingeon: &hingeon
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 35s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["uploads:/srv/uploads"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 120s

services:
  api:
    <<: *hingeon
    command: [hingeon, api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *servers
      HINGEON_API_KEYS: ${HINGEON_API_KEYS:?set it in .env, as owner:key}
    ports: ["${HINGEON_PORT:-8000}:8000"]
    networks: [outside, inside]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")

  worker: # docker compose up --scale worker=4
    <<: *hingeon
    command: [hingeon, worker]
    environment:
      <<: *servers
      HINGEON_WORKERS: ${HINGEON_WORKERS:-2}
    networks: [inside]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import os, time; assert time.time() - os.stat("/var/lib/hingeon/worker-alive").st_mtime < 30

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    restart: unless-stopped
    volumes: ["redis:/data"]
    networks: [inside]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: hingeon
      POSTGRES_DB: hingeon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [inside]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, hingeon]

networks:
  outside:
  inside: # No way out, so neither has a runner.
    internal: true

volumes:
  uploads:
  redis:
  postgres:
