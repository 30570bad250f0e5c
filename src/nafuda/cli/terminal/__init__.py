"""`nafuda review` in a terminal: one screen, and one key for each action.

`app` is the prompt_toolkit application and its key bindings. The keys run `actions`, which change the `state`,
and `drawing` turns the state into lines. `controls` adapts prompt_toolkit's input and windows.
"""
