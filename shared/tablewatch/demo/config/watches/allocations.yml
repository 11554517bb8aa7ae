title: Changes of position or project
description: Review this person's access.
notify: [people-ops@example.com]
table: demo.gold.allocations
key: email
columns: [job_position, project]
show: [name, department]
