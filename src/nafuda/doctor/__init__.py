"""Finding out why nafuda does not work here, and naming the fix."""
