"""`nafuda doctor`: `checks` finds out why nafuda does not work here, and names the fix."""
