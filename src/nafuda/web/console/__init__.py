"""The web console, in which a person reads and corrects a fleet. It only calls operations and workflows.

- `app`: the application, whose routes are in `pages` and `forms`. A posted form runs one of the `actions`.
- `visit`, `display`: one request's helpers, and the templates' filters.
- `landings`: landing tasks in the background.
- `guards`: keeping out other sites, and other users of this machine.
- `sign_in`: signing in and out, under `nafuda serve`.
- `launch`: running it for `nafuda review --web`.
"""
