# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: The first finding of its kind fires, outlasts a locked scrape, and then resolves
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1x6 0 1x32
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="billing", rule="dropped-field", severity="error"}'
        values: _x5 1 1 stale 1x32
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="triage", rule="prose-only", severity="warning"}'
        values: _x5 1x35
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="search", rule="oversized-return", severity="error"}'
        values: _x5 1x35
    alert_rule_test:
      - {eval_time: 4m, alertname: HandspanErrorFinding}
      - eval_time: 5m
        alertname: HandspanErrorFinding
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: billing, rule: dropped-field, severity: critical}
            exp_annotations:
              summary: "dropped-field at lead → billing: 1 in 15 minutes"
              next: "handspan check --since 15m --select dropped-field"
      - eval_time: 7m
        alertname: HandspanErrorFinding
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: billing, rule: dropped-field, severity: critical}
            exp_annotations:
              summary: "dropped-field at lead → billing: 1 in 15 minutes"
              next: "handspan check --since 15m --select dropped-field"
      - {eval_time: 25m, alertname: HandspanErrorFinding}

  - name: Old findings do not fire when scraping starts, after an outage, or after pruning and a restart
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: _x3 1x5 0x20 1x20
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="billing", rule="dropped-field", severity="error"}'
        values: _x3 500x5 stale _x20 500x5 80x14
    alert_rule_test:
      - {eval_time: 3m, alertname: HandspanErrorFinding}
      - {eval_time: 8m, alertname: HandspanErrorFinding}
      - {eval_time: 31m, alertname: HandspanErrorFinding}
      - {eval_time: 40m, alertname: HandspanErrorFinding}

  - name: Two receivers on one store count a finding once
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1x40
      - series: 'handspan_store_up{job="handspan", instance="b"}'
        values: 1x40
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="billing", rule="dropped-field", severity="error"}'
        values: 7x4 9x5
      - series: 'handspan_findings_total{job="handspan", instance="b", sender="lead", agent="billing", rule="dropped-field", severity="error"}'
        values: 7x4 9x5
    alert_rule_test:
      - eval_time: 6m
        alertname: HandspanErrorFinding
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: billing, rule: dropped-field, severity: critical}
            exp_annotations:
              summary: "dropped-field at lead → billing: 2 in 15 minutes"
              next: "handspan check --since 15m --select dropped-field"

  - name: Returns over budget fire above 5%, from three on
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1x40
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="search", rule="oversized-return", severity="error"}'
        values: 0 3x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="search", status="ok"}'
        values: 0 50x5
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", rule="oversized-return", severity="error"}'
        values: 0 3x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", status="ok"}'
        values: 0 60x5
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="seldom", rule="oversized-return", severity="error"}'
        values: 0 2x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="seldom", status="ok"}'
        values: 0 2x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HandspanReturnsOverBudget
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: search, severity: warning}
            exp_annotations:
              summary: "6% of search's returns to lead are over budget"
              next: "handspan check --since 15m --select oversized-return"

  - name: Prose fires above half, from ten on
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1x40
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="writer", rule="prose-only", severity="warning"}'
        values: 0 11x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="writer", status="ok"}'
        values: 0 20x5
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", rule="prose-only", severity="warning"}'
        values: 0 10x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", status="ok"}'
        values: 0 20x5
      - series: 'handspan_findings_total{job="handspan", instance="a", sender="lead", agent="seldom", rule="prose-only", severity="warning"}'
        values: 0 9x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="seldom", status="ok"}'
        values: 0 9x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HandspanProseHandoffs
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: writer, severity: warning}
            exp_annotations:
              summary: "55% of crossings at lead → writer have no structure"
              next: "handspan check --since 15m --select prose-only"

  - name: Failures fire above 10%, from three on
    interval: 1m
    input_series:
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1x40
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="billing", status="error"}'
        values: 0 3x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="billing", status="ok"}'
        values: 0 22x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", status="error"}'
        values: 0 3x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="at_the_line", status="ok"}'
        values: 0 27x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="seldom", status="error"}'
        values: 0 2x5
      - series: 'handspan_crossings_total{job="handspan", instance="a", sender="lead", agent="seldom", status="ok"}'
        values: 0 0x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HandspanAgentFailing
        exp_alerts:
          - exp_labels: {job: handspan, sender: lead, agent: billing, severity: warning}
            exp_annotations:
              summary: "12% of crossings at lead → billing failed"
              next: "handspan runs --since 15m"

  - name: Being blind fires after five minutes, and not for a moment
    interval: 1m
    input_series:
      - series: 'up{job="handspan", instance="a"}'
        values: 1 0x10
      - series: 'up{job="handspan", instance="b"}'
        values: 1 0x3 1 0x3
      - series: 'up{job="node", instance="c"}'
        values: 0x10
      - series: 'handspan_store_up{job="handspan", instance="a"}'
        values: 1 0x10
      - series: 'handspan_store_up{job="handspan", instance="b"}'
        values: 1 0x3 1 0x3
      - series: 'handspan_rule_failing{job="handspan", instance="a"}'
        values: 0 1x10
      - series: 'handspan_rule_failing{job="handspan", instance="b"}'
        values: 0 1x3 0 1x3
    alert_rule_test:
      - {eval_time: 5m, alertname: HandspanDown}
      - eval_time: 7m
        alertname: HandspanDown
        exp_alerts:
          - exp_labels: {job: handspan, instance: a, severity: warning}
            exp_annotations:
              summary: "handspan serve at a cannot be scraped"
              next: "Check that it runs, and that Prometheus has its token."
      - eval_time: 7m
        alertname: HandspanStoreUnreadable
        exp_alerts:
          - exp_labels: {job: handspan, instance: a, severity: warning}
            exp_annotations:
              summary: "handspan serve at a cannot read its store"
              next: "handspan doctor"
      - eval_time: 7m
        alertname: HandspanRuleFailing
        exp_alerts:
          - exp_labels: {job: handspan, instance: a, severity: warning}
            exp_annotations:
              summary: "A rule raises at a, so findings may be missing"
              next: "handspan check"
