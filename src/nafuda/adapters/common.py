"""What the adapters for Python libraries share."""

from nafuda.adapters.records import NEEDS_AN_AGENT
from nafuda.api import Nafuda
from nafuda.backend.base import Backend
from nafuda.base.authors import AGENT
from nafuda.base.errors import IdentityUnclear


def link_of(me: Nafuda) -> Backend:
    if not isinstance(me, Nafuda):
        raise TypeError("An adapter is made from what nafuda.open(agent=NAME) returns.")
    if me.whoami().type != AGENT:
        raise IdentityUnclear(NEEDS_AN_AGENT)
    return me._backend
