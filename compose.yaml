# notifyhub with PostgreSQL and Redis. docs/running/deployment.md says what goes in .env.
name: notifyhub

x-notifyhub: &notifyhub
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://notifyhub:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/notifyhub
    REDIS_URL: redis://redis:6379/0
    SECRET_KEY: ${SECRET_KEY:?set it in .env}
    NOTIFYHUB_URL: ${NOTIFYHUB_URL:-http://localhost:8000}
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started
  restart: unless-stopped
  # Open requests get 15 s, and then a send under way may take 60 s.
  stop_grace_period: 90s

services:
  web:
    <<: *notifyhub
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *notifyhub
    command: [worker]
    # The image's check asks the web server, and a worker has none.
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: notifyhub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets up the database listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=notifyhub]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7
    # It carries only wake-ups, so it keeps nothing.
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  postgres:
