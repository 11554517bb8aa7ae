# What stands at the top applies everywhere; each environment's section is merged over it.
# Keep people's addresses and channels inside their environment, so that dev never pages prod.
# A connection or destination named x reads the secret tablewatch/<env>/x.

environments:
  dev:
    connections:
      # Generated for each run. Remove it, and the two demo files, once you have your own.
      demo: {type: duckdb, path: tablewatch-demo.duckdb}
    # With no destination, messages go to the notifier's log.
    # destinations:
    #   data-slack: {type: slack}

  nonprod:
    # connections:
    #   lake: {type: databricks, host: example.cloud.databricks.com, warehouse_id: abc123}
    # destinations:
    #   data-slack: {type: slack, channel: "#data-alerts-nonprod"}

  prod:
    mail_watch_monitors: true
    # connections:
    #   lake: {type: databricks, host: example.cloud.databricks.com, warehouse_id: abc123}
    # destinations:
    #   data-slack: {type: slack, channel: "#data-alerts"}
    #   platform-mail: {type: email, from: alerts@example.com, to: [platform@example.com]}
    # routes:
    #   - match: {team: Platform, severity: CRITICAL}
    #     to: [data-slack, platform-mail]
    # default: [data-slack]
    # watches:
    #   settings_table: analytics.monitoring.settings
    #   allowed_tables: ["analytics.marts.*"]
    #   allowed_email_domains: [example.com]
