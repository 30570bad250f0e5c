-- Which notes hold a term, and no more: the terms come ready-made, and ranking happens elsewhere.
CREATE TABLE search_postings (seq BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL);
-- Every search would read the whole list of pending entries, so it is kept short.
CREATE INDEX search_postings_by_term ON search_postings USING GIN (terms) WITH (gin_pending_list_limit = 256);
