from nafuda.agents.operations import Identity
from nafuda.api import Nafuda, open
from nafuda.base.authors import Author
from nafuda.base.errors import (
    BadInput,
    Conflict,
    Error,
    IdentityUnclear,
    NoProject,
    NotAllowed,
    NotFound,
    StoreError,
)
from nafuda.memory.shelves import ShelfFull
from nafuda.sessions.briefing import Briefing, Section
from nafuda.skills.skill import Match
from nafuda.store.messages import Message
from nafuda.store.notes import Note
from nafuda.store.plans import Plan, Step

__version__: str
__all__ = [
    "Author",
    "BadInput",
    "Briefing",
    "Conflict",
    "Error",
    "Identity",
    "IdentityUnclear",
    "Match",
    "Message",
    "Nafuda",
    "NoProject",
    "NotAllowed",
    "NotFound",
    "Note",
    "Plan",
    "Section",
    "ShelfFull",
    "Step",
    "StoreError",
    "open",
]
