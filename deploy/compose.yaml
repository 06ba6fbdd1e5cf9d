# A small fleet on one machine. Put two random values in deploy/.env first: see docs/how-to/run-as-a-service.md.
name: schedapp

x-part: &part
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  environment:
    SCHEDAPP_DATABASE_URL: postgres://schedapp:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/schedapp
    SCHEDAPP_BROKER_URL: redis://redis:6379/0
    SCHEDAPP_SECRET_KEY: ${SCHEDAPP_SECRET_KEY:?set it in deploy/.env}
    SCHEDAPP_PUBLIC_URL: ${SCHEDAPP_PUBLIC_URL:-http://localhost:8000}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *part
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]

  scheduler:
    <<: *part
    command: [scheduler]
    deploy: {replicas: 2}

  worker:
    <<: *part
    command: [worker, --grace, "60"] # A container takes its jobs with it, so they are drained.
    stop_grace_period: 75s # The grace, and the time to end what is left.
    deploy: {replicas: 2}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: schedapp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, schedapp]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # Nothing in it needs keeping.

volumes:
  postgres:
