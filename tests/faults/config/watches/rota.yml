every: 1d
monitoring_title: Rota
full_table_name: lake.hr.rota
controls_option: keys
controls:
  - {control_name: name, control_link: equals}
conditions: [project]
monitored_changes: [modified_keys, missing_keys, new_keys]
