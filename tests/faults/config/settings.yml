# The units are read once, with these settings. `settings.py` adds each schedule's destinations.
# Nothing listens at the addresses: the simulation answers in place of the HTTP session.
connections:
  db: {type: duckdb, path: lake.duckdb}
destinations:
  relic: {type: newrelic, account_id: 1, url: "http://127.0.0.1:1/relic"}
dbt:
  events_to: relic
  cloud: {host: "http://127.0.0.1:1", account_id: 42, every: 15m, since: "2026-03-10T10:00:00Z"}
