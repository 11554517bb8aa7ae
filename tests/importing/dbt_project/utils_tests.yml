# The tests of dbt-utils. They are added to those of `orders` where its macros can be had.
- dbt_utils.accepted_range: {column_name: amount, min_value: 0}
- dbt_utils.accepted_range: {column_name: weight, min_value: 0, max_value: 49.75}
- dbt_utils.accepted_range: {column_name: weight, min_value: 1, config: {error_if: "> 4", warn_if: "= 3"}}
- dbt_utils.accepted_range: {column_name: '"Unit Count"', min_value: 0, max_value: 9, inclusive: false}
- dbt_utils.accepted_range: {column_name: valid_to, min_value: valid_from, inclusive: false}
- dbt_utils.at_least_one: {column_name: email}
- dbt_utils.at_least_one: {column_name: email, group_by_columns: [status]}
- dbt_utils.cardinality_equality: {column_name: status, to: "ref('copied')", field: status}
- dbt_utils.cardinality_equality:
    {column_name: country, to: "ref('copied')", field: country, config: {error_if: "> 2"}}
- dbt_utils.equal_rowcount: {compare_model: "ref('copied')"}
- dbt_utils.equal_rowcount: {compare_model: "ref('copied')", config: {error_if: "> 1"}}
- dbt_utils.equal_rowcount: {compare_model: "ref('copied')", group_by_columns: [country]}
- dbt_utils.equality: {compare_model: "ref('copied')", compare_columns: [id, email]}
- dbt_utils.expression_is_true: {expression: valid_to = valid_from + 10}
- dbt_utils.expression_is_true: {column_name: amount, expression: ">= 0", config: {where: id > 3}}
- dbt_utils.fewer_rows_than: {compare_model: "ref('copied')"}
- dbt_utils.fewer_rows_than: {compare_model: "ref('copied')", group_by_columns: [is_gift]}
- dbt_utils.mutually_exclusive_ranges: {lower_bound_column: valid_from, upper_bound_column: valid_to}
- dbt_utils.mutually_exclusive_ranges:
    {lower_bound_column: valid_from, upper_bound_column: valid_to, gaps: not_allowed, zero_length_range_allowed: true}
- dbt_utils.mutually_exclusive_ranges:
    {lower_bound_column: valid_from, upper_bound_column: valid_to, gaps: required, partition_by: country}
- dbt_utils.not_accepted_values: {column_name: status, values: [lost, bad1]}
- dbt_utils.not_accepted_values: {column_name: status, values: [lost, bad1, bad2], config: {error_if: "> 1"}}
- dbt_utils.not_constant: {column_name: is_gift}
- dbt_utils.not_constant: {column_name: id, group_by_columns: [status]}
- dbt_utils.not_empty_string: {column_name: email}
- dbt_utils.not_empty_string: {column_name: email, trim_whitespace: false}
- dbt_utils.not_null_proportion: {column_name: email, at_least: 0.99}
- dbt_utils.not_null_proportion: {column_name: zip, at_least: 0.95, config: {severity: warn}}
- dbt_utils.not_null_proportion: {column_name: email, at_least: 0.5, at_most: 0.995}
- dbt_utils.not_null_proportion: {column_name: email, at_least: 0.99, group_by_columns: [country]}
- dbt_utils.recency: {field: placed_at, datepart: hour, interval: 3}
- dbt_utils.recency: {field: placed_on, datepart: day, interval: 1}
- dbt_utils.recency: {field: placed_on, datepart: day, interval: 1, ignore_time_component: true}
- dbt_utils.relationships_where:
    {column_name: customer_id, to: "ref('customers')", field: id, from_condition: id > 4, to_condition: id < 10}
- dbt_utils.sequential_values: {column_name: id}
- dbt_utils.sequential_values: {column_name: valid_from, interval: 20, group_by_columns: [country]}
- dbt_utils.unique_combination_of_columns: {combination_of_columns: [id, country]}
- dbt_utils.unique_combination_of_columns:
    {combination_of_columns: [id, Unit Count], quote_columns: true, config: {error_if: "> 1"}}
