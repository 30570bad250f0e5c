"""The shop: a program with a real fault, where two agents' code meets."""

import subprocess
import sys
from pathlib import Path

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
    """In the current folder."""
    for path, text in _FILES.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)


def take_orders() -> int:
    """Gives how many were paid."""
    return int(subprocess.check_output([sys.executable, "-E", "-B", "main.py"]))
