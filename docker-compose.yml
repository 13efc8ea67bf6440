# First:      docker compose run --rm nextpoint token create admin --role admin
# Then:       docker compose up --detach
# With Dask:  NEXTPOINT_DASK_SCHEDULER=tcp://scheduler:8786 docker compose --profile dask up --detach
name: nextpoint

x-nextpoint: &nextpoint
  build: .
  init: true
  restart: unless-stopped

services:
  nextpoint:
    <<: *nextpoint
    environment:
      NEXTPOINT_DATABASE: postgresql://nextpoint@postgres/nextpoint
      PGPASSWORD: ${POSTGRES_PASSWORD:-nextpoint}
      NEXTPOINT_DASK_SCHEDULER: ${NEXTPOINT_DASK_SCHEDULER:-}
      NEXTPOINT_COMPUTE_PROCESSES: ${NEXTPOINT_COMPUTE_PROCESSES:-}
    ports:
      - ${NEXTPOINT_PUBLISH:-127.0.0.1:8000}:8000
    networks: [default, database, dask]
    depends_on:
      postgres:
        condition: service_healthy
    # The server gives open requests 10 s.
    stop_grace_period: 20s

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: nextpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-nextpoint}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextpoint]
      interval: 3s
      retries: 20

  scheduler:
    <<: *nextpoint
    profiles: [dask]
    entrypoint: [dask, scheduler, --port, "8786", --no-dashboard]
    networks: [dask]
    healthcheck:
      disable: true

  worker:
    <<: *nextpoint
    profiles: [dask]
    entrypoint: [dask, worker, tcp://scheduler:8786, --nthreads, "1", --no-nanny, --no-dashboard]
    networks: [dask]
    depends_on: [scheduler]
    deploy:
      replicas: ${DASK_WORKERS:-2}
    healthcheck:
      disable: true

# Whoever reaches a Dask scheduler can run code on its workers, so neither it nor the database is published.
networks:
  database:
    internal: true
  dask:
    internal: true

volumes:
  postgres:
