# Jaeger, Prometheus and Grafana for a `handspan serve` on this machine. See docs/grafana.md.
#
#   export HANDSPAN_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up -d
#   handspan serve --host 0.0.0.0
name: handspan

services:
  jaeger:
    # Before 2.17, a search for error=true finds no failed span.
    image: jaegertracing/jaeger:2.20.0
    ports:
      - 127.0.0.1:16686:16686 # UI
      - 127.0.0.1:4317:4317 # OTLP over gRPC
      - 127.0.0.1:4318:4318 # OTLP over HTTP

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    extra_hosts:
      - host.docker.internal:host-gateway # Only Docker Desktop has this name by itself.
    secrets:
      - handspan_token
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.6.14
    ports:
      - 127.0.0.1:3000:3000
    environment:
      # Anyone on this machine may look. Nobody can log in, so there is no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/handspan.json
      # Nothing is sent to or fetched from Grafana's makers.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      - prometheus

secrets:
  handspan_token:
    environment: HANDSPAN_TOKEN

volumes:
  prometheus:
