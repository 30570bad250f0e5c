"""The shop, a program with a real bug where two agents' code meets, and the scripted agents who fix it.

A wake-up runs this module where it would run a coding client.
"""

import subprocess
import sys
from pathlib import Path

import nafuda

ORDERS = 200
LOG, CHECKOUT, FORM = "shop.log", "api/checkout.py", "web/form.py"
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
""",
    LOG: "",
}


def build() -> None:
    """Write the shop's files in the current folder."""
    for path, text in _FILES.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)


def take_orders() -> int:
    """Run the shop, and return how many orders were paid."""
    return int(subprocess.check_output([sys.executable, "-E", "-B", "main.py"]))


def _run_api(me: nafuda.Nafuda) -> None:
    _edit(CHECKOUT, 'order["quantity"]', 'order.get("quantity", order.get("qty"))')
    me.remember('Checkout takes "qty" only until the order form is fixed', key="qty", ttl="7d")
    me.send("web", 'Your form sends "qty"; checkout expects "quantity".', wake=True)


def _run_web(me: nafuda.Nafuda) -> None:
    _edit(FORM, '"qty"', '"quantity"')
    me.reply(me.inbox()[0].id, 'The form sends "quantity" now.')
    me.send("lead", "Checkout and the form are fixed. Please check.", wake=True)


def _run_lead(me: nafuda.Nafuda) -> None:
    print("runs the shop again")
    me.send(
        "human",
        'Checkout was failing because the order form said "qty" for "quantity". api and web have each fixed '
        f"their side. Now {take_orders()} of {ORDERS} orders go through.",
        kind="status",
    )


def _edit(path: str, old: str, new: str) -> None:
    Path(path).write_text(Path(path).read_text().replace(old, new))
    print(f"edits {path}")


if __name__ == "__main__":
    with nafuda.open(".") as agent:
        {"api": _run_api, "web": _run_web, "lead": _run_lead}[agent.whoami().name](agent)
