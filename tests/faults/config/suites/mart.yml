every: 15m
tables:
  gold.open_orders: {time_column: null, checks: [row_count]}
