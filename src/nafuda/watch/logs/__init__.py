"""Reading logs with no model: following files, finding the errors in them, and telling whose they are."""
