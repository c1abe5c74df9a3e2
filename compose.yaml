# The web process, two workers and PostgreSQL on one machine. `paritybot setup` writes .env.
# Add POSTGRES_PASSWORD to it, in letters and digits, and run `docker compose up --detach --build`.
x-paritybot: &paritybot
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgresql://paritybot:${POSTGRES_PASSWORD:?add it to .env}@database/paritybot
    PARITYBOT_DATA_DIR: /data
    PORT: "3000"
  volumes:
    - results:/data
  depends_on:
    database:
      condition: service_healthy
  init: true
  # The default of 10 s is less than the 20 s that tasks and requests get to end.
  stop_grace_period: 30s
  restart: unless-stopped

services:
  web:
    <<: *paritybot
    command: [serve, --host, 0.0.0.0, --no-worker]
    # For a reverse proxy on this machine, which adds TLS.
    ports:
      - 127.0.0.1:3000:3000

  worker:
    <<: *paritybot
    command: [worker]
    deploy:
      replicas: 2
    # A worker has no port. The web process counts the live ones in /healthz.
    healthcheck:
      disable: true

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: paritybot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?add it to .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, paritybot]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  database:
  results:
