{{ config(materialized='incremental') }}
select amount::int as amount from {{ ref('staged') }}
{% if is_incremental() %} where happened >= current_date {% endif %}
