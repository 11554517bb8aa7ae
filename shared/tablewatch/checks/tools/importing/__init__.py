"""Translates SodaCL, ODCS contracts and dbt's tests into a suite, without a connection.

A check is translated only if it would give the verdict that its source does. Each format's package
adds what it reads to one `Translation`, which `suite_text` prints and a running contract loads.
"""
