# The recorded series say by how much a counter grew. increase() would miss a series that is born
# at 1, which is how a new fault first shows. So a series that has fewer samples than the store had
# good scrapes counts whole. `max` takes the totals of a shared store once.
groups:
  - name: handspan
    rules:
      - record: boundary:handspan_findings:new15m
        expr: |
          max by (job, sender, agent, rule, severity) (
            handspan_findings_total and count_over_time(handspan_findings_total[15m])
              < ignoring (sender, agent, rule, severity) group_left sum_over_time(handspan_store_up[15m])
            or last_over_time(handspan_findings_total[15m]) - min_over_time(handspan_findings_total[15m])
          )
      - record: boundary:handspan_crossings:new15m
        expr: |
          max by (job, sender, agent, status) (
            handspan_crossings_total and count_over_time(handspan_crossings_total[15m])
              < ignoring (sender, agent, status) group_left sum_over_time(handspan_store_up[15m])
            or last_over_time(handspan_crossings_total[15m]) - min_over_time(handspan_crossings_total[15m])
          )

      - alert: HandspanErrorFinding
        expr: boundary:handspan_findings:new15m{severity="error", rule!="oversized-return"} > 0
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rule }} at {{ $labels.sender }} → {{ $labels.agent }}: {{ $value }} in 15 minutes"
          next: "handspan check --since 15m --select {{ $labels.rule }}"

      - alert: HandspanReturnsOverBudget
        expr: |
          (sum by (job, sender, agent) (boundary:handspan_findings:new15m{rule="oversized-return"}) >= 3)
            / sum by (job, sender, agent) (boundary:handspan_crossings:new15m) > 0.05
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.agent }}'s returns to {{ $labels.sender }} are over budget"
          next: "handspan check --since 15m --select oversized-return"

      - alert: HandspanProseHandoffs
        expr: |
          (sum by (job, sender, agent) (boundary:handspan_findings:new15m{rule="prose-only"}) >= 10)
            / sum by (job, sender, agent) (boundary:handspan_crossings:new15m) > 0.5
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of crossings at {{ $labels.sender }} → {{ $labels.agent }} have no structure"
          next: "handspan check --since 15m --select prose-only"

      - alert: HandspanAgentFailing
        expr: |
          (sum by (job, sender, agent) (boundary:handspan_crossings:new15m{status="error"}) >= 3)
            / sum by (job, sender, agent) (boundary:handspan_crossings:new15m) > 0.1
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of crossings at {{ $labels.sender }} → {{ $labels.agent }} failed"
          next: "handspan runs --since 15m"

      # While one of these fires, the silence of those above proves nothing.
      - alert: HandspanDown
        expr: up{job=~"handspan.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "handspan serve at {{ $labels.instance }} cannot be scraped"
          next: "Check that it runs, and that Prometheus has its token."

      - alert: HandspanStoreUnreadable
        expr: handspan_store_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "handspan serve at {{ $labels.instance }} cannot read its store"
          next: "handspan doctor"

      - alert: HandspanRuleFailing
        expr: handspan_rule_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A rule raises at {{ $labels.instance }}, so findings may be missing"
          next: "handspan check"
