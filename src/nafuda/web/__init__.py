"""The HTTP interfaces: `nafuda serve` and the web console.

- `server`, `app`, `middleware`: the listening socket, the application, and the checks before any route.
- `workers`, `limits`: the server's processes, and the limits on each token that they share.
- `v1`: the public API.
- `rpc`, `registry`: the route of remote mode, and the operations that it offers.
- `console`: the pages, which `nafuda review --web` also serves.
"""
