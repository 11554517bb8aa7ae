-- Never built: the test makes the table.
SELECT 1
