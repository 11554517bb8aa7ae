{{ config(materialized='table', event_time='happened') }}
select * from {{ source('raw', 'feed') }}
