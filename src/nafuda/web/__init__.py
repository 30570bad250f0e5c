"""The doors that speak HTTP: `nafuda serve`, and the console."""
