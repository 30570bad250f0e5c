"""The shop, a program with a real bug where two agents' code meets, and the scripted agents who fix it.

A wake-up runs this module in place of Claude Code, and it reports as that does.
"""

import json
import subprocess
import sys
from pathlib import Path

import nafuda

ORDERS = 200
LOG, CHECKOUT, FORM = "shop.log", "api/checkout.py", "web/form.py"
RUN = [sys.executable, "-E", "-B", "main.py"]  # it fails unless every order is paid
_FILES = {
    CHECKOUT: """\
CENTS = {"tea": 450}


def total(order):
    return CENTS[order["item"]] * order["quantity"]
""",
    FORM: """\
def order(item, count):
    return {"item": item, "qty": count}
""",
    "main.py": f"""\
import logging

from api import checkout
from web import form

logging.basicConfig(filename="{LOG}", format="%(asctime)s %(levelname)s %(message)s")
paid = 0
for number in range({ORDERS}):
    try:
        checkout.total(form.order("tea", 2))
        paid += 1
    except Exception:
        logging.exception("order %d failed", number)
print(paid)
raise SystemExit(paid < {ORDERS})
""",
    LOG: "",
    ".gitignore": f"{LOG}\n",
}


def build() -> None:
    """Write the shop's files in the current folder."""
    for path, text in _FILES.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)


def take_orders() -> int:
    """Run the shop, and return how many orders were paid."""
    return int(subprocess.run(RUN, stdout=subprocess.PIPE).stdout)


def _run_api(me: nafuda.Nafuda) -> str:
    if me.notes():  # it has been woken again, with the answers
        return 'Checkout failed because the form said "qty" for "quantity". Both sides are fixed.'
    _edit(CHECKOUT, 'order["quantity"]', 'order.get("quantity", order.get("qty"))')
    me.remember('Checkout takes "qty" only until the order form is fixed', key="qty", ttl="7d")
    me.send("web", 'Your form sends "qty"; checkout expects "quantity".', wake=True)
    me.send("lead", "Please try the shop with our changes.", wake=True)
    return 'Checkout takes "qty" for now.'


def _run_web(_me: nafuda.Nafuda) -> str:
    _edit(FORM, '"qty"', '"quantity"')
    return 'The form sends "quantity" now.'


def _run_lead(_me: nafuda.Nafuda) -> str:
    return f"{take_orders()} of {ORDERS} orders go through."


def _edit(path: str, old: str, new: str) -> None:
    Path(path).write_text(Path(path).read_text().replace(old, new))
    print(f"edits {path}", file=sys.stderr)


if __name__ == "__main__":
    with nafuda.open(".") as agent:
        answer = {"api": _run_api, "web": _run_web, "lead": _run_lead}[agent.whoami().name](agent)
    print(json.dumps({"type": "result", "is_error": False, "num_turns": 1, "result": answer}))
