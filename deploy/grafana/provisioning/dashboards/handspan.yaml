apiVersion: 1
providers:
  - name: handspan
    type: file
    options:
      path: /etc/grafana/dashboards
