title: Changes of position or project
description: Review this person's access.
notify: [people-ops@example.com]
connection: demo
environments: [dev]
table: demo.gold.allocations
key: email
columns: [job_position, project]
show: [name, department]
