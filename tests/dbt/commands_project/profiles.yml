feed_profile:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb, config_options: {autoinstall_known_extensions: false}}
    prod:
      type: duckdb
      path: prod.duckdb
      attach: [{path: dev.duckdb, read_only: true}]
      config_options: {autoinstall_known_extensions: false}
