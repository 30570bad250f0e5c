"""The rules of import and export: between the records of `formats` and those of the store."""
