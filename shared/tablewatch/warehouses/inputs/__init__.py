"""Files and data frames as tables, in a DuckDB database that lasts for one command or call."""
