"""Operations on tokens. A new token's secret is made by the caller, and only its digest comes here."""

from nafuda.backend import names, tokens
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base import clock
from nafuda.base.authors import AGENT, CI, HUMAN, SERVICE
from nafuda.base.authors import PERSON as THE_PERSON
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.text import did_you_mean, new_id
from nafuda.store import tokens as stored
from nafuda.store.tokens import Token

_WELL_KNOWN = {author.name: author.type for author in (THE_PERSON, CI)}


@operation("tokens.add", writes=True, who=PERSON)
def add(
    ctx: Context,
    name: str,
    digest: str,
    *,
    type: str | None = None,
    read_only: bool = False,
    ttl: str | None = None,
) -> Token:
    """With no `type`, an agent's name is that agent, "human" is the person, and any other is a service."""
    if len(digest) != len(tokens.digest("")) or not digest.isalnum() or stored.get_by_digest(ctx.db, digest):
        raise BadInput("That is not the digest of a new secret. Make tokens with `nafuda token add`.")
    type, name, agent = _holder(ctx, name.strip().removeprefix("@").lower(), type)
    ends = [None if ttl is None else clock.shift(ctx.now, clock.parse_duration(ttl))]
    if isinstance(ctx, tokens.Admitted):
        ends.append(ctx.token.expires_at)  # or a token could outlive itself
    token = Token(
        new_id("t"),
        ctx.project.id,
        type,
        name,
        agent,
        read_only,
        ctx.now,
        min(filter(None, ends), default=None),
    )
    stored.insert(ctx.db, token, digest)
    return token


@operation("tokens.listing", who=PERSON)
def listing(ctx: Context, *, everything: bool = False) -> list[Token]:
    return [
        t
        for t in stored.list_by_project(ctx.db, ctx.project.id)
        if everything or tokens.is_active(t, ctx.now)
    ]


@operation("tokens.revoke", writes=True, who=PERSON)
def revoke(ctx: Context, which: str) -> list[Token]:
    """`which` is an id, the digest of a secret, or a name, which stands for all of that name's tokens."""
    known, wanted = stored.list_by_project(ctx.db, ctx.project.id), which.strip().removeprefix("@").lower()
    found = [t for t in known if wanted in (t.id, t.name) or t == stored.get_by_digest(ctx.db, wanted)]
    if not found:
        nearest = did_you_mean(wanted, [token.name for token in known])
        raise NotFound(f"This project has no such token.{nearest} See `nafuda token list`.")
    return [stored.revoke(ctx.db, token, ctx.now) for token in found if not token.revoked_at]


def _holder(ctx: Context, name: str, wanted: str | None) -> tuple[str, str, str | None]:
    is_agent = any(agent.name == name for agent in ctx.agents)
    fixed = AGENT if is_agent else _WELL_KNOWN.get(name)
    if wanted not in (None, HUMAN, SERVICE):
        raise BadInput("Leave the type out for an agent; otherwise it is human or service.")
    if fixed and wanted and fixed != wanted:
        raise BadInput(
            f"{name!r} is the name of the {tokens.WORDS[fixed]}. Choose another for a {tokens.WORDS[wanted]}."
        )
    if is_agent:
        return AGENT, name, names.find(ctx.agents, name).id
    if fixed:
        return fixed, name, None
    try:
        return wanted or SERVICE, names.checked(name), None
    except BadInput as error:
        raise BadInput(
            str(error).replace("n agent's name", " token's name").replace("An agent", "A token")
        ) from None
