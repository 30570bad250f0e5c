-- An import asks of every record whether it has been here before.
CREATE INDEX notes_by_origin ON notes (origin) WHERE origin IS NOT NULL;
