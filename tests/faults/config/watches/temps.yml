every: 15m
monitoring_title: Temps
full_table_name: lake.hr.temps
controls_option: keys
controls:
  - {control_name: name, control_link: equals}
conditions: [project]
monitored_changes: [modified_keys, missing_keys, new_keys]
