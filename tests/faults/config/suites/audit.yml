every: 15m
tables:
  silver.logins: {time_column: null, checks: [row_count]}
