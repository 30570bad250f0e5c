"""Run targets under atheris, one after another. Each new kind of failure is saved, and the run goes on."""

import os
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import atheris

from fuzz.mutations import with_odd_value

with atheris.instrument_imports(include=["nafuda"]):
    from fuzz import targets
    from nafuda.agents import projects
    from nafuda.backend.connection import connect
    from nafuda.transfer.formats import registry

    for each in registry.FORMATS:
        registry.reader(each)
    for each in targets.clients.CLIENTS:
        targets.clients.load(each)


def mutate(data, most, seed):
    file, _, content = data.partition(b"\n")
    if (random := Random(seed)).random() < 0.6 and (changed := with_odd_value(content, random)) != content:
        return (file + b"\n" + changed)[:most]
    return file + b"\n" + atheris.Mutate(content, max(most - len(file) - 1, len(content), 1))


def fuzz(name, seconds, folder):
    for variable in os.environ.keys() - {"PATH", "TMPDIR"}:
        del os.environ[variable]
    os.environ.update(HOME=str(folder), NAFUDA_HOME=str(folder / "home"), NAFUDA_SEMANTIC="off")
    for made in ("shop", "corpus"):
        (folder / made).mkdir()
    os.chdir(folder / "shop")
    with connect(os.getcwd()) as backend:
        projects.init_project(backend, "main")
    seeds, seen = targets.seeds(name), set()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)
    files = {seed.partition(b"\n")[0] for seed in seeds}

    def attempt(data):
        try:
            if data.partition(b"\n")[0] in files:
                targets.run(name, data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/src/nafuda/" in frame.filename][-1:] or frames[-1:]
            kind = f"{type(error).__name__}-{Path(ours[0].filename).stem}-{ours[0].lineno}"
            if kind not in seen:
                seen.add(kind)
                (found := targets.HERE / "findings" / name).mkdir(parents=True, exist_ok=True)
                (found / kind).write_bytes(data)
                print(f"FINDING {name}/{kind}: {ascii(error)[:200]}", flush=True)

    limits = [f"-max_total_time={seconds}", "-max_len=40000", "-timeout=10", "-rss_limit_mb=1024"]
    saving = f"-artifact_prefix={tempfile.gettempdir()}/nafuda-fuzz-{name}-"  # of a hang, or too much memory
    options = [*limits, saving, "-verbosity=0", "-print_final_stats=1", str(folder / "corpus")]
    atheris.Setup([name, *options], attempt, custom_mutator=mutate, custom_crossover=lambda data, *_: data)
    atheris.Fuzz()


def main(wanted="", seconds="60"):
    names = list(targets.TARGETS) if wanted == "all" else wanted.split(",")
    if not set(names) <= targets.TARGETS.keys():
        return f"Usage: scripts/fuzz TARGET[,TARGET] SECONDS\nThe targets: all, {', '.join(targets.TARGETS)}"
    known, failed = set(targets.HERE.glob("findings/*/*")), False
    for name in names:
        print(f"TARGET {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="nafuda-fuzz-") as folder:
            if not (child := os.fork()):  # libFuzzer ends the process that it runs in
                fuzz(name, int(seconds), Path(folder).resolve())
            failed |= bool(os.waitpid(child, 0)[1])
    return int(failed or known != set(targets.HERE.glob("findings/*/*")))


sys.exit(main(*sys.argv[1:3]))
