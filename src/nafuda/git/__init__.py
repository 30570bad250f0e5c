"""What the caller's files say: which project and branch this is, and whether cited code is still there.

`checkout.Checkout` is the way in. `repository` reads git's refs and runs git, `project_keys` identifies a project's
folder, `jj` finds the branch under Jujutsu, and `branches` finds what became of a branch. `citations` creates
citations, and `verification` checks them by their `fingerprints`. `cache` keeps slow answers, so that a hook starts
git only when something has changed.
"""
