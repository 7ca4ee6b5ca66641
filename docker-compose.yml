name: riskplane

x-riskplane: &riskplane
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    RISKPLANE_DATABASE_URL: postgresql://riskplane:${POSTGRES_PASSWORD:-riskplane}@database:5432/riskplane
  # Any other RISKPLANE_* setting goes in here.
  env_file: [{ path: .env, required: false }]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: riskplane
      # The database publishes no port. Still, set your own in .env before the first start.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-riskplane}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: during its first set-up the server answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=riskplane]
      interval: 2s
      retries: 30

  migrate:
    <<: *riskplane
    command: [migrate, --first-key]
    depends_on:
      database: { condition: service_healthy }

  api:
    <<: *riskplane
    command: [serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:${API_PORTS:-8000}:8000"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *riskplane
    command: [worker]
    cpu_shares: 128  # against the API's 1,024, when both want the same core
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, riskplane, worker, --check]
      interval: 60s
      timeout: 30s
      start_period: 60s

volumes:
  database:
