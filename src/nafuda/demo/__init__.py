"""`nafuda demo`: three scripted agents fix a throwaway shop, using the real log watcher, mail, tasks and landing.

`shop` holds the faulty program and the agents' scripts, and `scenario` sets them up and runs them.
"""
