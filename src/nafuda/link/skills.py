"""The caller's skills."""

from nafuda.link.connection import Link
from nafuda.ops import agents
from nafuda.skills.library import Library


def library(link: Link) -> Library:
    sources = agents.skill_sources(link)
    return Library(link.root, sources.agent, sources.folders)
