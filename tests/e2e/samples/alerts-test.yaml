# For "promtool test rules", on the alert rules of docs/guides/fleet.md.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ktr_host_connected{host="down"}', values: 1 0x30}
      - {series: 'ktr_host_connected{host="restarted"}', values: 1 0x2 1x30}
      - {series: 'ktr_host_connected{host="idle",through="nats"}', values: 0x30}
      - {series: 'ktr_host_unclean_end_timestamp_seconds{host="a",cause="panic"}', values: 60x90}
      - {series: 'ktr_host_unclean_end_timestamp_seconds{host="b",cause="lost-connection"}', values: 60x90}
      - {series: 'ktr_host_lost_events_total{host="a"}', values: 5x10 9x30}
      - {series: 'ktr_host_unknown_gaps_total{host="a"}', values: 0x40}
      - {series: 'ktr_host_lost_events_total{host="b"}', values: 5x40}
      - {series: 'ktr_host_unknown_gaps_total{host="b"}', values: 0x40}
      - {series: 'ktr_host_certificate_expiry_timestamp_seconds{host="soon"}', values: 864000x5}
      - {series: 'ktr_host_certificate_expiry_timestamp_seconds{host="late"}', values: 8640000x5}
      - {series: 'ktr_certificate_expiry_timestamp_seconds{certificate="ca.pem"}', values: 864000x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: KtrHostOffline, exp_alerts: []}
      - eval_time: 7m
        alertname: KtrHostOffline
        exp_alerts:
          - {exp_labels: {host: down}, exp_annotations: {summary: down is offline}}
      - eval_time: 10m
        alertname: KtrUncleanEnd
        exp_alerts:
          - exp_labels: {host: a, cause: panic}
            exp_annotations: {summary: Run ktrctl why --host a (panic)}
      - {eval_time: 70m, alertname: KtrUncleanEnd, exp_alerts: []}
      - eval_time: 12m
        alertname: KtrEventsLost
        exp_alerts:
          - {exp_labels: {host: a}, exp_annotations: {summary: a is losing events}}
      - {eval_time: 35m, alertname: KtrEventsLost, exp_alerts: []}
      - eval_time: 1m
        alertname: KtrCertificateExpires
        exp_alerts:
          - {exp_labels: {host: soon}, exp_annotations: {summary: Renew soon}}
          - {exp_labels: {certificate: ca.pem}, exp_annotations: {summary: Renew ca.pem}}
