"""What the caller's files say: which project and branch this is, and whether cited code is still there.

`checkout.Checkout` is the entry point. `repository` reads git's refs, and `commands` runs git to change them.
`project_keys` identifies a project's folder, `jj` finds the branch under Jujutsu, and `branches` finds what became of
a branch. `citations` creates citations, and `verification` checks them by their `fingerprints`. `cache` keeps slow
answers, so that a hook starts git only when something has changed.
"""
