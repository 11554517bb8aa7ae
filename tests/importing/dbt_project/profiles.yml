shop:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: lake.duckdb
      settings: {TimeZone: UTC, autoinstall_known_extensions: false}
