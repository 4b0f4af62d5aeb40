# Everything on one host. It needs three secrets in deploy/.env: see docs/operations.md.
name: hearthcast

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-hearthcast: &hearthcast
  <<: *service
  build:
    context: ..
    dockerfile: deploy/image/Dockerfile
  init: true
  read_only: true
  # Triton loads what it has compiled from there.
  tmpfs: ["/tmp:exec,mode=1777"]
  stop_grace_period: 30s

x-settings: &settings
  HEARTHCAST_KAFKA: kafka:19092
  HEARTHCAST_LOG_FORMAT: json

x-healthcheck: &healthcheck
  test:
    - CMD
    - python
    - -c
    - import os, urllib.request as r; r.urlopen("http://127.0.0.1:%s/readyz" % os.environ["HEARTHCAST_PORT"])
  interval: 10s
  timeout: 5s
  start_period: 5m

services:
  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: FARMS://:9092,INSIDE://:19092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: FARMS://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: FARMS:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A farm that came first would else make a topic of one partition.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    stop_grace_period: 1m

  store:
    <<: *hearthcast
    command: [serve, --nightly, "03:30"]
    environment:
      <<: *settings
      HEARTHCAST_HOST: 0.0.0.0
      HEARTHCAST_PORT: 8484
      HEARTHCAST_DATA: /data/store
      HEARTHCAST_READ_TOKEN: ${HEARTHCAST_READ_TOKEN:?see docs/operations.md}
      HEARTHCAST_WRITE_TOKEN: ${HEARTHCAST_WRITE_TOKEN:?see docs/operations.md}
      TMPDIR: /scratch
    ports: ["127.0.0.1:8484:8484"]
    volumes: [data:/data, scratch:/scratch]
    healthcheck: *healthcheck
    depends_on: [kafka]

  worker:
    <<: *hearthcast
    command: [worker]
    environment:
      <<: *settings
      HEARTHCAST_HOST: 0.0.0.0
      HEARTHCAST_PORT: 9464
      HEARTHCAST_MODELS: /data/store/models
    volumes: [data:/data:ro]
    healthcheck: *healthcheck
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      # The store makes the registry.
      store:
        condition: service_healthy

  # The store starts a run each night. `docker compose run --rm nightly` is one now.
  nightly:
    <<: *hearthcast
    profiles: [jobs]
    # `up --build` skips it, and would leave it at an old version.
    pull_policy: build
    restart: "no"
    command: [nightly, --url, "http://store:8484"]
    environment:
      <<: *settings
      HEARTHCAST_TOKEN: ${HEARTHCAST_WRITE_TOKEN:?see docs/operations.md}
      TMPDIR: /scratch
    volumes: [data:/data, scratch:/scratch]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operations.md}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hearthcast.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/hearthcast.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/hearthcast.yaml:ro
      - ./grafana/hearthcast.json:/etc/grafana/dashboards/hearthcast.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  kafka:
  data:
  scratch:
  prometheus:
  grafana:
