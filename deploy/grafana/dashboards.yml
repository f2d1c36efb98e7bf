apiVersion: 1
providers:
  - name: stepwell
    type: file
    options:
      path: /etc/grafana/dashboards
