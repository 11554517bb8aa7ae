every: 15m
monitoring_title: Moves
full_table_name: lake.hr.staff
controls_option: keys
controls:
  - {control_name: name, control_link: equals}
conditions: [project]
monitored_changes: [modified_keys, missing_keys, new_keys]
monitors: [al@example.com, bo@example.com, cy@example.com]
