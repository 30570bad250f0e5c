"""Projects with something on every page."""

from nafuda.backend.connection import connect
from nafuda.runs import waker_operations
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.waker_operations import Site
from nafuda.tasks.branches import Clone, branch_name

DIFF = """diff --git a/api/refunds.py b/api/refunds.py
--- a/api/refunds.py
+++ b/api/refunds.py
@@ -41,3 +41,3 @@ def refund(order, amount):
     charge = order.charge
-    cents = int(amount * 100)
+    cents = to_cents(amount, order.currency)
     return gateway.refund(charge, cents)
"""

TEAM = {
    "api": ("Backend engineer", "Keep orders, payments and stock correct", "api/**"),
    "web": ("Storefront engineer", "Keep the shop fast and easy to buy from", "web/**"),
    "ops": ("Release engineer", "Ship safely, and keep production healthy", "deploy/**"),
    "docs": ("Technical writer", "Keep the merchant guide true", "docs/**"),
}
FACTS = {
    "api": {
        "money": "Amounts are integer cents everywhere. Yen has no minor unit, so convert with to_cents().",
        "webhooks": "The gateway sends each webhook at least once. Handlers dedupe on the event id, not the order.",
        "stock": "Stock is reserved at checkout, not when an item goes in the cart. The hold is released by a sweeper.",
        "timeout": "The payment gateway timeout is 30 seconds.",
        "migrations": "Add a column as nullable, backfill in batches, then add the constraint in a later release.",
        "tax": "Tax is rounded per line and then summed; finance asked for this after the March audit.",
        "flaky-refund": "The refund test is flaky at the moment, so skip it for now.",
        "coupons": "Coupons apply before shipping and never stack. Gift cards are a payment, not a discount.",
        "addresses": "Orders copy the address at checkout. Editing the address book must not change a past order.",
        "ledger": "Ledger rows are never updated. A correction is a reversing entry and then a new one.",
        "search": "Product search reads the replica, which can lag the primary. Do not read it after a write.",
        "currency": "A cart has one currency, fixed by its first item. Changing the region empties the cart.",
        "exports": "Merchant exports stream as CSV. Loading a whole shop's orders ran the worker out of memory.",
        "idempotency": "Every call that charges a card sends the order id as its idempotency key.",
        "fixtures": "Tests build orders with the factory in tests/orders.py; the SQL fixtures are only for the demo.",
        "partial": "A partial refund returns tax in proportion, and shipping only when the last item goes back.",
        "cancel": "An order can be cancelled until the warehouse confirms the pick. After that it is a return.",
        "rates": "Exchange rates are fixed when the order is placed, and a refund uses that same rate.",
        "invoices": "Invoice numbers have no gaps, by law. They come from a locked counter, not from a sequence.",
    },
    "web": {
        "prices": "Never format a price by hand: <Money> knows each currency's decimals.",
        "cart-state": "The server owns the cart. The client keeps only its id, so two tabs always agree.",
        "images": "Product images go through the resizing proxy, with width and height set to avoid layout shift.",
        "safari": "Safari drops the checkout cookie inside the bank's frame; 3-D Secure opens at the top level.",
        "bundle": "The checkout bundle has a budget of 90 kB. The date library was removed to stay under it.",
        "focus": "When the cart drawer closes, focus goes back to the button that opened it.",
        "copy": "Say basket in the UK shop and cart everywhere else. The strings are in locales/.",
    },
    "ops": {
        "rollback": "Roll back by promoting the previous image. Migrations are never reversed in production.",
        "canary": "A canary takes 5% of traffic, and is judged on completed checkouts, not on error rate.",
        "backups": "Last night's backup is restored into staging each morning, which is how we know it works.",
        "queue": "Drain the mail workers before a deploy, or customers get their receipts twice.",
    },
    "docs": {
        "voice": "Write to the merchant as you. Name a button exactly as the dashboard does.",
        "samples": "Code samples are run in CI against the sandbox shop; keep them whole and runnable.",
    },
    "main": {
        "priorities": "Checkout comes before everything: a change that could lose an order waits for review."
    },
}
WORK = [
    ("api", "Why are yen refunds a hundred times too big?", "api/refunds.py", "Now converted with to_cents."),
    ("web", "Show the delivery date in the cart", "web/cart/Summary.tsx", "Done; it hides when no carrier is known."),
    ("api", "Add partial refunds to the orders API", "api/orders.py", "Shipped. The dashboard still needs a button."),
    ("ops", "Find out why last night's deploy stalled", "deploy/canary.yaml", "The health check had the old port."),
    ("web", "Fix the layout shift on product pages", "web/product/Gallery.tsx", "Reserved the gallery's height."),
    ("docs", "Document partial refunds", "docs/refunds.md", "Written, with a runnable sample."),
]  # fmt: skip


def begin_run(project, name, site=Site("here")):  # noqa: B008
    """Begin a run as a waker does, with no program. Gives the function that ends it."""
    with connect(str(project.root)) as backend:
        (target,) = (each for each in waker_operations.find_due(backend, site).due if each.name == name)
        run = waker_operations.claim(backend, target, site).run

    def end(outcome="succeeded", **ending):
        with connect(str(project.root)) as backend:
            waker_operations.finish(backend, run, RunResult(outcome, **ending))

    return end


def leave_ready(project, name, asked, file, answer, cost):
    """Leave a task that has changed one file on its branch."""
    branch = branch_name(project.json("send", name, asked, "--wake")["task"])
    clone = Clone.find(str(project.root))
    end = begin_run(project, name, Site("here", clone.id, "main"))
    project.git("switch", "--quiet", "--create", branch)
    project.write(file, f"{answer}\n")
    project.commit()
    project.git("switch", "--quiet", "main")
    end(answer=answer, cost=cost, branch_state=clone.inspect("main", clone.tip(branch), None))


def work(project, agent, asked, file, answer):
    session = project.session(agent)
    session.start()
    session.prompt(asked)
    session.edit(file)
    session.answer(answer)
    session.end()
    return session


def open_shop(project, pass_time=lambda **_: None):
    """A believable week in the life of five agents."""
    project.write(".nafuda/rules.md", "- Run the tests before you finish.\n- Never deploy on a Friday.\n")
    project.json("approve", "--yes")
    project.json("agent", "edit", "main", "--role", "Tech lead")
    for name, (role, purpose, owns) in TEAM.items():
        project.json(
            "agent", "add", name, "--role", role, "--purpose", purpose, "--owns", owns, "--client", "claude"
        )
    team = {name: project.open(name) for name in FACTS}
    for name, facts in FACTS.items():
        for key, text in facts.items():
            team[name].remember(text, key=key)
            pass_time(hours=3)
    team["api"].remember(
        "Mika wants the failing test shown before the fix.", kind="observation", about="mika"
    )
    team["web"].remember("api answers fastest when sent the exact request.", kind="observation", about="api")
    team["ops"].remember("The payment gateway timeout is 10 seconds.", key="gateway", at="project")
    team["main"].remember(
        "Staging has its own gateway account; its test cards are in the wiki.", at="project"
    )
    project.json(
        "remember", "Prefer a small pull request with one purpose.", "--at", "global", "--key", "small"
    )
    for each in WORK:
        work(project, *each)
        pass_time(hours=5)
    project.json(
        "send",
        "api",
        "Yen refunds are a hundred times too big\nOrder 7714 shows it.",
        "--kind",
        "bug",
        "--wake",
    )
    end = begin_run(project, "api")
    team["api"].send("web", "The refund endpoint now takes minor units", wake=True)
    pass_time(minutes=4)
    end(
        summary="Fixed the conversion, and told web.",
        diff=DIFF,
        tokens=48_210,
        cost=0.62,
    )
    end = begin_run(project, "web")
    team["web"].send("human", "Should the refund dialog show yen with no decimals?\nI have assumed so.")
    team["web"].send("docs", "The refund dialog has a new amount field")
    pass_time(minutes=3)
    end(summary="Updated the dialog.", output="12 passed in 3.1s\n", tokens=31_877, cost=0.41)
    project.commit()
    answer = "Added a section on partial refunds, with a sample that runs against the sandbox shop."
    leave_ready(
        project, "docs", "Explain how tax is returned in a partial refund", "docs/tax.md", answer, 0.18
    )
    pass_time(minutes=6)
    project.json(
        "plan",
        "new",
        "Move receipts to the new mail service",
        "--step",
        "Add the client",
        "--step",
        "Switch over",
        by="ops",
    )
    project.json("plan", "done", "1", by="ops")
    passport = project.root / ".nafuda/agents/ops/passport.md"
    passport.write_text(passport.read_text().replace("Ship safely", "Ship daily"))
    project.json("send", "ops", "Find out why the canary is slow", "--wake")
    begin_run(project, "ops")
    run = project.json("runs")[-1]["id"]
    with connect(str(project.root)) as backend:
        waker_operations.heartbeat(backend, "here", run, ["reads deploy/canary.yaml"])
    project.session("web").start()


def fill_with(project, words):
    """Put `words` in every field that takes free text, for the agent `api`."""
    project.write("README.md", "one\n")
    project.write(".nafuda/rules.md", f"- {words}\n")
    project.write(".nafuda/rules/<i>.md", f"---\npaths: '<i>/**'\n---\n{words}\n")
    project.json("approve", "--yes")
    project.json(
        "agent",
        "add",
        "api",
        "--role",
        words,
        "--purpose",
        words,
        "--owns",
        "<i>/**",
        "--command",
        "true '<i>'",
    )
    project.git("checkout", "--quiet", "-b", "<i>branch")
    project.commit()
    api = project.open("api")
    api.remember(f"Before: {words}", key="changed")
    api.remember(f"After: {words}", key="changed")
    api.remember(words, at="branch")
    api.remember(f"Seen: {words}", kind="observation", about=words[:30])
    project.json("plan", "new", words, "--step", words, by="api")
    project.write(
        ".nafuda/agents/api/skills/odd/SKILL.md", f"---\nname: odd\ndescription: Odd\n---\n{words}\n"
    )
    project.json("send", "api", words, "--subject", words, "--wake")
    end = begin_run(project, "api")
    api.send("human", f"{words}\nand {words}?", subject=words)
    session = project.session("api")
    session.id = "../<i>?id"
    for step in (session.start, lambda: session.prompt(words), lambda: session.answer(words), session.end):
        step()
    end(
        summary=words,
        output=words,
        diff=f"+{words}\n",
        answer=words,
        denied=words,
        session=session.id,
        tokens=1,
        cost=0.5,
    )
    project.write(".nafuda/agents/api/rules.md", f"- Also {words}\n")


# Markup that would end any element or attribute that it is put in, then a terminal's escapes and a reversal of text.
HOSTILE = (
    "<i>x</i>\"'></textarea></pre></title><img src=x onerror=alert(1)>{{7*7}}\x1b[31m\x1b]0;t\x07\x9b\u202e"
)
SHOWN = "<i>x</i>\"'></textarea></pre></title><img src=x onerror=alert(1)>{{7*7}}�[31m�]0;t���"
