"""`nafuda demo`: a throwaway shop, three scripted agents, and the real watcher, mail and waker."""
