"""What the adapters for Python libraries share."""

from nafuda.api import Nafuda
from nafuda.base.authors import AGENT
from nafuda.base.errors import IdentityUnclear
from nafuda.exchange.guests import NEEDS_AN_AGENT
from nafuda.link.connection import Link


def link_of(me: Nafuda) -> Link:
    if not isinstance(me, Nafuda):
        raise TypeError("An adapter is made from what nafuda.open(agent=NAME) returns.")
    if me.whoami().type != AGENT:
        raise IdentityUnclear(NEEDS_AN_AGENT)
    return me._link
