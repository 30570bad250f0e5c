"""Tasks: the work that a waking message starts, with its mail, runs and branch. `nafuda.mail.chains` opens them.

In the store's transaction: `states` works out a task's state, after `answers` has passed on what its runs said.
`budgets` decides who may be woken now. `notices` is what the person is mailed, `reports` and `scope` what they are
shown, `operations` what they can do, and `actions` which of those would help a task now.

In a checkout: `branches` and `worktrees` hold a task's work in git, `syncing` keeps the store and git in step, and
`workflows` does so before it shows or drops a task.
"""
