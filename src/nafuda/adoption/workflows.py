"""Planning an adoption, and carrying it out. A source that fails is skipped, and the rest go on."""

from nafuda.adoption import checks, memory, operations, skills, subagents, transcripts
from nafuda.adoption.steps import Project, Step
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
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
    found = [
        *subagents.find(project),
        *skills.find(project),
        *(each for client in CLIENTS for each in memory.find(project, client)),
        *(each for client in CLIENTS for each in transcripts.find(project, client)),
        *checks.find(project),
    ]
    return Adoption(
        [each for each in found if isinstance(each, Step)],
        [each for each in found if isinstance(each, Skipped)],
    )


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
