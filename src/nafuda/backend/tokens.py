"""Tokens: behind `nafuda serve` they decide the project and the caller.

What a request says of itself can only narrow what its token allows. An agent's token is that agent, a service's
has no agent at all, and a person's is treated as the person's own terminal is: inside a client, or under
NAFUDA_AGENT, it is an agent.
"""

import hashlib
import secrets
import string

from nafuda.backend.callers import identify
from nafuda.backend.context import Caller, CheckoutView, Context
from nafuda.base import clock
from nafuda.base.authors import AGENT, HUMAN, SERVICE, Author
from nafuda.base.environment import CallerHints
from nafuda.base.errors import IdentityUnclear, NotAllowed
from nafuda.base.record import Record
from nafuda.store import projects, tokens
from nafuda.store.agents import Agent
from nafuda.store.database import Database
from nafuda.store.tokens import Token

TYPE_NAMES = {HUMAN: "person", AGENT: "agent", SERVICE: "service"}
_SECRET_CHARS = 43  # letters and digits: 256 bits
_NEW_TOKEN_ADVICE = "Ask a person of the project for a new one, from `nafuda token add NAME`."


class TokenRefused(IdentityUnclear):
    """The token is missing, unknown, revoked or expired."""


class Bearer(Record):
    """A token as a request gave it, and what it stood for when it was last looked up."""

    text: str
    token: Token
    owner: str  # of its project


def new_secret() -> str:
    """Return the random part of a new token."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_SECRET_CHARS))


def format_token(token: Token, secret: str) -> str:
    """Return the token as its holder has it. The prefix tells people and secret scanners what it is."""
    return f"nafuda_{TYPE_NAMES[token.type]}_{secret}"


def digest(text: str) -> str:
    """Hash a secret, or the token that ends in it. The secret is random, so a fast hash is enough."""
    return hashlib.sha256(text[-_SECRET_CHARS:].encode("utf-8", "replace")).hexdigest()


def is_active(token: Token, now: str) -> bool:
    return not token.revoked_at and (token.expires_at is None or now < token.expires_at)


def authenticate(db: Database, text: str) -> Token:
    """Return the stored token that the text stands for, or raise TokenRefused."""
    token = tokens.get_by_digest(db, digest(text))
    if token is None or text != format_token(token, text[-_SECRET_CHARS:]):
        raise TokenRefused(f"The server does not know this token. {_NEW_TOKEN_ADVICE}")
    if not is_active(token, clock.now()):
        ending = (
            f"was revoked at {token.revoked_at}" if token.revoked_at else f"expired at {token.expires_at}"
        )
        raise TokenRefused(f"This token of {token.name} {ending}. {_NEW_TOKEN_ADVICE}")
    return token


class TokenContext(Context):
    """The context of a caller who has shown a token."""

    def __init__(
        self, db: Database, token: Token, hints: CallerHints, checkout: CheckoutView, folder: str | None
    ) -> None:
        project = projects.get(db, token.project)
        assert project
        if token.read_only:  # its sessions are briefed, and leave no journal
            project = _without_journal(project)
        super().__init__(
            db, project, _restrict_hints(token, hints), checkout, folder, lambda ctx: _identify(ctx, token)
        )
        self.token, self.is_read_only = token, token.read_only
        if token.type != AGENT and any(agent.name == token.name for agent in self.agents):
            raise TokenRefused(f"An agent now has the name of this token, {token.name}. {_NEW_TOKEN_ADVICE}")

    @property
    def is_shared(self) -> bool:
        return True

    @property
    def person(self) -> str:
        """The person who holds the token. Nothing says who holds an agent's, so each one counts as a person."""
        return self.token.name if self.token.type == HUMAN else f"token:{self.token.id}"

    @property
    def agent(self) -> Agent:
        if self.token.type == SERVICE and not self.caller.agent:
            raise no_shelves_error(self.token)
        return super().agent


def no_shelves_error(token: Token) -> NotAllowed:
    return NotAllowed(
        f"This token is for the service {token.name}, which has the shared notes and nothing of any agent's. "
        "Use an agent's token for that."
    )


def _without_journal(project: projects.Project) -> projects.Project:
    """Turn the automatic journal off, for the project and for each agent."""
    kept = {name: value for name, value in project.settings.items() if not name.endswith("journal.automatic")}
    return project.replace(settings={**kept, "journal.automatic": False})


def _restrict_hints(token: Token, hints: CallerHints) -> CallerHints:
    """Return the hints as the token allows them. Raise if they name an agent that it is not for."""
    if token.type == HUMAN:
        return hints.replace(in_ci=False, in_client=hints.in_client or bool(hints.sessions))
    if hints.named and hints.named.removeprefix("@").lower() != token.name:
        raise IdentityUnclear(
            f"NAFUDA_AGENT is {hints.named[:80]!r}, but the token is for the {token.type} {token.name}. "
            "Unset NAFUDA_AGENT, or use that agent's own token."
        )
    if token.type == AGENT:
        return hints.replace(named=token.name)
    if hints.chosen and hints.chosen.lower() != token.name:
        raise no_shelves_error(token)
    return CallerHints()


def _identify(ctx: Context, token: Token) -> Caller:
    """Identify the caller as usual, except that a person or a service has its token's name."""
    holder = Author(token.type, token.name)
    caller = Caller(holder, None) if token.type == SERVICE else identify(ctx)
    return caller.replace(author=holder) if caller.author.is_person else caller
