"""Finding the errors in log files, by rules and with no model.

`following` reads each watched file onward, using `files` to open it and `positions` to survive rotation. `scanning`
picks the errors out of the text, classifying each line with `lines`. `traces` finds the project's file in a stack
trace, and `grouping` counts the repeats of an error, which it knows by their `templates`.
The word lists are in keywords.toml.
"""
