sources:
  - name: raw
    config:
      loaded_at_field: happened
      freshness: {error_after: {count: 30, period: day}}
    tables:
      - name: feed
        config: {event_time: happened}
      - name: vendor
      - name: archive

models:
  - name: staged
    columns:
      - name: id
        data_tests: [unique]
