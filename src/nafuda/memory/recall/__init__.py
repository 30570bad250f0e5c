"""Recall: finding notes by a query in plain words.

`index` keeps the search index up to date, and `ranking` is the entry point for a search. It has `query` look the
query's terms up, picks candidates, lets `semantic` add their similarity in meaning, and has `scoring` order them.
"""
