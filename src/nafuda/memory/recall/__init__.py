"""Recall: finding notes by a query in plain words.

`ranking` is the entry point. It has `query` look the query's terms up in the index that `store.indexing` builds,
picks candidates, lets `semantic` add their similarity in meaning, and has `scoring` order them.
"""
