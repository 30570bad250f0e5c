"""The command line. A command parses its arguments, calls an operation or a workflow, and prints.

`app` lists the commands, which are in a module for each feature. They share `options`, `output` and `tables`.
`terminal` is the full-screen review.
"""
