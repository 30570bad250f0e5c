"""Operations on the tokens that a server accepts. The caller makes a secret, and sends only its digest."""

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

_RESERVED_NAMES = {author.name: author.type for author in (THE_PERSON, CI)}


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
    """Create a token.

    With no `type`, an agent's name stands for that agent, "human" for the person, and others for a service.
    """
    if len(digest) != len(tokens.digest("")) or not digest.isalnum() or stored.get_by_digest(ctx.db, digest):
        raise BadInput("That is not the digest of a new secret. Make tokens with `nafuda token add`.")
    type, name, agent = _resolve_holder(ctx, names.normalize(name), type)
    expiries = [None if ttl is None else clock.shift(ctx.now, clock.parse_duration(ttl))]
    if isinstance(ctx, tokens.TokenContext):
        expiries.append(ctx.token.expires_at)  # or a token could outlive itself
    expires_at = min(filter(None, expiries), default=None)
    token = Token(new_id("t"), ctx.project.id, type, name, agent, read_only, ctx.now, expires_at)
    stored.insert(ctx.db, token, digest)
    return token


@operation("tokens.listing", who=PERSON)
def list_tokens(ctx: Context, *, everything: bool = False) -> list[Token]:
    """Return the project's active tokens, or with `everything` the revoked and expired ones too."""
    known = stored.list_by_project(ctx.db, ctx.project.id)
    return [token for token in known if everything or tokens.is_active(token, ctx.now)]


@operation("tokens.revoke", writes=True, who=PERSON)
def revoke(ctx: Context, which: str) -> list[Token]:
    """Revoke a token by its id or its secret's digest, or every token of a name. Return those revoked."""
    known, wanted = stored.list_by_project(ctx.db, ctx.project.id), names.normalize(which)
    by_digest = stored.get_by_digest(ctx.db, wanted)
    found = [token for token in known if wanted in (token.id, token.name) or token == by_digest]
    if not found:
        nearest = did_you_mean(wanted, [token.name for token in known])
        raise NotFound(f"This project has no such token.{nearest} See `nafuda token list`.")
    return [stored.revoke(ctx.db, token, ctx.now) for token in found if not token.revoked_at]


def digest_if_token(which: str) -> str:
    """Return the digest of a whole token, so that its secret is never sent. Return an id or a name as it is."""
    prefixes = tuple(f"nafuda_{word}_" for word in tokens.TYPE_NAMES.values())
    return tokens.digest(which.strip()) if which.startswith(prefixes) and len(which) > 50 else which


def _resolve_holder(ctx: Context, name: str, wanted: str | None) -> tuple[str, str, str | None]:
    """Return the author type, name and agent id that a new token will stand for."""
    is_agent = any(agent.name == name for agent in ctx.agents)
    required = AGENT if is_agent else _RESERVED_NAMES.get(name)
    if wanted not in (None, HUMAN, SERVICE):
        raise BadInput("Leave the type out for an agent; otherwise it is human or service.")
    if required and wanted and required != wanted:
        holder, other = tokens.TYPE_NAMES[required], tokens.TYPE_NAMES[wanted]
        raise BadInput(f"{name!r} is the name of the {holder}. Choose another for a {other}.")
    if is_agent:
        return AGENT, name, names.find(ctx.agents, name).id
    if required:
        return required, name, None
    try:
        return wanted or SERVICE, names.validate(name), None
    except BadInput as error:
        raise BadInput(
            str(error).replace("n agent's name", " token's name").replace("An agent", "A token")
        ) from None
