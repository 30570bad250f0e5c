"""Planning an adoption, and carrying it out. A source that fails is skipped, and the rest go on."""

from nafuda.adoption import checks, memory, operations, skills, subagents, transcripts
from nafuda.adoption.steps import Project, Step
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Error, IdentityUnclear
from nafuda.base.record import Record
from nafuda.clients import CLIENTS
from nafuda.transfer.records import Skipped


class Adoption(Record):
    """What was adopted, or in a plan what would be."""

    adopted: list[Step]
    skipped: list[Skipped]


def plan(backend: Backend) -> Adoption:
    """Read every source, and return what is new in them. Nothing is changed."""
    project = Project(backend)
    planned = Adoption([], [])
    sources = {
        "subagents": subagents.find(project),
        "skills": skills.find(project),
        **{f"{client}'s memory": memory.find(project, client) for client in CLIENTS},
        **{f"{client}'s transcripts": transcripts.find(project, client) for client in CLIENTS},
        "checks": checks.find(project),
    }
    for name, findings in sources.items():
        try:
            for each in findings:
                if isinstance(each, Step):
                    planned.adopted.append(each)
                else:
                    planned.skipped.append(each)
        except (BadInput, IdentityUnclear, OSError) as error:
            planned.skipped.append(Skipped.for_error(name, error))
    return planned


def carry_out(backend: Backend, planned: Adoption) -> Adoption:
    """Take the steps of a plan."""
    done = Adoption([], list(planned.skipped))
    for step in planned.adopted:
        try:
            step.apply()
            operations.add_marks(backend, list(step.marks))
            done.adopted.append(step)
        except (Error, OSError) as error:
            done.skipped.append(Skipped.for_error(step.path, error))
    memory.place_notes(backend)
    return done
