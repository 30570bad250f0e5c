"""Other tools' files, read into neutral records and written from them. Nothing here knows the store."""
