{{ config(materialized='table') }}
select amount::int as amount from {{ ref('staged') }}
