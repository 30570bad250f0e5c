import json
import shutil
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "data/samples"


def sample(name, to):
    """A copy that a test may change."""
    return Path(shutil.copytree(SAMPLES / name, to / name))


def write_lines(project, *records, name="notes.jsonl"):
    return project.write(
        f"../{name}", "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
    )


def edit_json(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def counts(report):
    return report["live"], report["archived"], report["void"]


def texts(project, *options):
    return [note["text"] for note in project.json("notes", *options)]


def states(project, *options):
    return {note["text"]: note["state"] for note in project.json("notes", "--all", *options)}


def tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_anywhere_in(folder, words):
    return any(words.encode() in data for data in tree(folder).values())
