"""Finding notes by a query in plain words. `index` keeps the index up to date, and `ranking` searches it."""
