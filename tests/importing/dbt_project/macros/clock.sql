{% macro duckdb__current_timestamp() %}TIMESTAMP '2026-03-10 12:00:00'{% endmacro %}
