"""Export. `workflows` hands the records from `operations` to a format, and `output` puts the result in place."""
