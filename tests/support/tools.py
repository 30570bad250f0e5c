"""Programs that the tests need, installed on first use and kept between runs."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# Taken before any test replaces HOME, so that installers still find their mirrors and certificates.
REAL_ENVIRONMENT = dict(os.environ)
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nafuda-tests"
UV = Path(sys.executable).parent / "uv"


def run(*command, **options):
    done = subprocess.run(command, env=REAL_ENVIRONMENT, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextmanager
def _locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def installed(name, install):
    """The folder that `install(folder)` filled. Put the version in the name."""
    folder = CACHE / name
    with _locked(name):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def virtualenv(name, *requirements):
    def install(folder):
        run(UV, "venv", "--python", sys.executable, "--allow-existing", folder)
        run(UV, "pip", "install", "--python", folder, *requirements)

    return installed(name, install)


def npm_package(name, *packages):
    debian("npm", provides="npm")
    return installed(name, lambda folder: run("npm", "install", "--prefix", folder, "--no-audit", *packages))


def debian(*packages, provides):
    """The path of the program `provides`, after installing the packages if it is missing."""
    search = REAL_ENVIRONMENT["PATH"] + ":/usr/sbin:/sbin"
    with _locked("apt"):
        if not shutil.which(provides, path=search):
            as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
            run(*as_root, "apt-get", "update")
            run(*as_root, "apt-get", "install", "--yes", "--no-install-recommends", *packages)
    return shutil.which(provides, path=search)
