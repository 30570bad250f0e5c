"""What every layer shares. It imports no other part of nafuda.

Values are a `record`, failures are in `errors`, and times are in `clock`. Text is measured and cleaned by `text`,
split by `words` and masked by `secrets`; `negation` finds what it denies, and `labels` what passes for an author.
Files are read and written by `files`, `cache` and `log`, and parsed by
`frontmatter`, `yaml_headers` and `toml`. What the caller has set is in `settings`, `variables` and `environment`.

A hook imports much of this package, so importing a module must stay cheap.
"""
