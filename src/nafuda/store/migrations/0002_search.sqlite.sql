-- Which notes hold a term, and no more: the terms come ready-made, and ranking happens elsewhere.
CREATE VIRTUAL TABLE search_postings USING fts5 (
    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
