{{ config(
    materialized='incremental', incremental_strategy='microbatch', event_time='happened',
    batch_size='day', begin=(modules.datetime.date.today() - modules.datetime.timedelta(4)) | string,
) }}
select happened, amount::int as amount from {{ ref('staged') }}
