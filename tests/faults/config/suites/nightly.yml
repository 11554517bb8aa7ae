every: 1d
tables:
  silver.invoices: {time_column: null, checks: [row_count]}
