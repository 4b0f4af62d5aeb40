apiVersion: 1
providers:
  - name: hearthcast
    type: file
    options:
      path: /etc/grafana/dashboards
