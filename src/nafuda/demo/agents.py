"""The scripted agents. The waker runs this module where it would run a coding client."""

from pathlib import Path

import nafuda
from nafuda.demo import shop


def api(me: nafuda.Nafuda) -> None:
    _edit(shop.CHECKOUT, 'order["quantity"]', 'order.get("quantity", order.get("qty"))')
    me.remember('Checkout takes "qty" only until the order form is fixed', key="qty", ttl="7d")
    me.send("web", 'Your form sends "qty"; checkout expects "quantity".', wake=True)


def web(me: nafuda.Nafuda) -> None:
    _edit(shop.FORM, '"qty"', '"quantity"')
    me.reply(me.inbox()[0].id, 'The form sends "quantity" now.')
    me.send("lead", "Checkout and the form are fixed. Please check.", wake=True)


def lead(me: nafuda.Nafuda) -> None:
    print("runs the shop again")
    me.send(
        "human",
        'Checkout was failing because the order form said "qty" for "quantity". api and web have each fixed '
        f"their side. Now {shop.take_orders()} of {shop.ORDERS} orders go through.",
        kind="status",
    )


def _edit(path: str, old: str, new: str) -> None:
    Path(path).write_text(Path(path).read_text().replace(old, new))
    print(f"edits {path}")


if __name__ == "__main__":
    with nafuda.open(".") as agent:
        {"api": api, "web": web, "lead": lead}[agent.whoami().name](agent)
