-- Stems come from Snowball 3.1, which differs from format 7's stemmer on a few families of words. The notes that
-- are marked here are reindexed before the upgrade commits.
--
-- Marking every note would hold the write lock for long in a large store, and discard every embedding. So this
-- looks in the index for the old stems of those families, and where such a stem is common, for the word as well.
-- Marking a note needlessly does no harm.
WITH changed_stems (old_stem, word) AS (
    VALUES
        ('% emerg%', '%'),         -- emergency is told from emerge,
        ('% inter%', '%'),         -- internal from intern,
        ('% later%', '%'),         -- lateral from later,
        ('% organ%', '%'),         -- organize from organ,
        ('% univ%', '%'),          -- university from universe,
        ('%past %', '%'),          -- paste from past,
        ('% even %', '%evening%'), -- and evening from even
        ('%ogist %', '%'),         -- geologist joins geology
        ('% _y %', '%ying%'),      -- vying
        ('%ce %', '%ceedly%'),
        ('% y%', '%'),             -- YMLs, Yves
        ('% and %', '%'),          -- Andes
        ('% how %', '%'),          -- Howe
        ('% ski %', '%')           -- skys
), entries AS (
    -- DISTINCT makes SQLite build each string once, and not once for each pattern.
    SELECT DISTINCT seq, ' ' || terms || ' ' || tags || ' ' AS stems FROM search_entries
)
UPDATE notes SET indexed = 0 WHERE seq IN (
    SELECT e.seq FROM entries e CROSS JOIN changed_stems CROSS JOIN notes n
    WHERE e.stems LIKE old_stem
        AND n.seq = e.seq
        AND LOWER(n.text || ' ' || n.key || ' ' || COALESCE(n.about, '')) LIKE word
);
