"""`nafuda hook CLIENT`: the one command behind every hook of every client.

`main` reads the payload and offers it to a running `nafuda mcp` or `up` (`warm`, `warm_server`). If none takes it,
the hook does the work itself (`cold`). Either way, `handler` turns the payload into the output. `fallback` answers
when the store cannot be read, from the `cache`. `multipart` splits a briefing that is too long for one hook.
`waiter` is the one hook that runs in the background, and `finish` the one that runs a turn's checks.
"""
