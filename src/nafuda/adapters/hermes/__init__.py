"""nafuda as a memory provider for Hermes.

`installer` copies `provider` into a profile, and switches it on by editing the profile's `config`. The provider runs
`nafuda adapter answer` for each request, which `handler` serves.
"""
