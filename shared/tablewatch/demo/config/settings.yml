dbt:
  default_team: Finance
  runbook: https://example.com/runbooks/dbt
