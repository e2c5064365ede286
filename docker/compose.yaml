# PostgreSQL, Prefect, MLflow and a worker. docs/production.md says what to set first.
name: fairsieve

x-service: &service
  build: {context: .., dockerfile: docker/Dockerfile}
  restart: unless-stopped

x-no-telemetry: &no-telemetry
  DO_NOT_TRACK: "true"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

x-client: &client
  <<: *no-telemetry
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: fairsieve:${PREFECT_PASSWORD:?set it to a secret}
  PREFECT_HOME: /state/prefect

x-patience: &patience {interval: 10s, timeout: 10s, retries: 6, start_period: 120s}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairsieve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a secret of letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --dbname, "postgresql://fairsieve@127.0.0.1:5432/mlflow"]

  prefect:
    <<: *service
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      <<: *no-telemetry
      PREFECT_HOME: /state/prefect
      PREFECT_SERVER_API_AUTH_STRING: fairsieve:${PREFECT_PASSWORD}
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://fairsieve:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_UI_STATIC_DIRECTORY: /state/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: [prefect:/state]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]

  mlflow:
    <<: *service
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1 --artifacts-destination /state/artifacts
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000,${FAIRSIEVE_MLFLOW_HOST:-localhost}
      --cors-allowed-origins https://${FAIRSIEVE_MLFLOW_HOST:-localhost}
    environment:
      <<: *no-telemetry
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://fairsieve:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: [mlflow:/state]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]

  worker:
    <<: *service
    # A fixed name lets a new container see at once that its predecessor's runs were killed.
    hostname: fairsieve-worker
    init: true
    command: prefect worker start --pool fairsieve --type process --with-healthcheck
    environment:
      <<: *client
      FAIRSIEVE_HOME: /state
      MLFLOW_TRACKING_URI: http://mlflow:5000
      PREFECT_WORKER_WEBSERVER_HOST: 127.0.0.1
      PREFECT_WORKER_WEBSERVER_PORT: "8080"
    volumes:
      - worker:/state
      - ${FAIRSIEVE_PROJECT:?set it to the folder of fairsieve.yaml and the files}:/data:ro
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health').raise_for_status()"]

  deploy:
    <<: *service
    restart: on-failure
    working_dir: /app
    command: prefect --no-prompt deploy --all
    environment:
      <<: *client
      FAIRSIEVE_CONFIG: /data/fairsieve.yaml
    depends_on:
      worker: {condition: service_healthy}

volumes:
  postgres:
  prefect:
  mlflow:
  worker:
