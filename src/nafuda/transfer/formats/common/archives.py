"""Opening what a person names. An archive is unpacked into a temporary folder, so formats see only files."""

import gzip
import lzma
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common.json_files import MAX_DEPTH, too_deep
from nafuda.transfer.formats.common.source import MAX_BYTES, Source, too_large

MAX_MEMBERS = 200_000
_LARGEST_HEADER = 2**20
_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError,
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError,
)  # fmt: skip
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    try:
        with _opened(path) as source:
            yield source
    except MemoryError:
        raise BadInput(
            f"{path} holds a document or a record too large for this machine's memory. Import it in parts."
        ) from None


@contextmanager
def _opened(path: Path) -> Iterator[Source]:
    if not os.path.exists(path):
        raise BadInput(f"{path} does not exist. Check the path.")
    source = Source(path)
    if source.is_dir:
        yield source
        return
    if not source.is_file:
        raise BadInput(f"{path} is not a regular file or a folder. Save it to a file first.")
    with source.open() as file:
        start = file.read(262)
    if not start.startswith((b"PK\3\4", b"PK\5\6", b"\x1f\x8b", b"\xfd7zXZ\0")) and not _is_tar(
        source, start
    ):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="nafuda-import-") as folder:
        unpacked = Path(folder, source.name)
        try:
            inner = _unpack(source, start, unpacked)
        except _DAMAGE as error:
            raise BadInput(f"{source.where} cannot be unpacked: {error}. Make the archive again.") from None
        yield Source(inner, source.where)


def _is_tar(source: Source, start: bytes) -> bool:
    return start[257:] == b"ustar" or source.name.lower().endswith(_TAR_SUFFIXES)


def _holds_tar(source: Source) -> bool:
    try:
        tarfile.open(source.path, tarinfo=_Member).close()
    except tarfile.TarError:
        return False
    return True


class _Member(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, whatever size it claims."""

    # tarfile's source names this as the method to override. Newer Pythons do not call `frombuf`.
    def _proc_member(self, archive: tarfile.TarFile) -> object:
        if self.size < 0 or (self.size > _LARGEST_HEADER and not self.isfile()):
            raise RuntimeError("a header in it is over the limit of 1 MiB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _unpack(source: Source, start: bytes, folder: Path) -> Path:
    folder.mkdir()
    if start.startswith(b"PK"):
        _unzip(source, folder)
    elif start.startswith(b"\x1f\x8b") and not _holds_tar(source):
        _gunzip(source, folder)
    else:
        _untar(source, folder)
    # People pack the folder as often as its contents.
    inside = [path for path in folder.iterdir() if path.name != "__MACOSX" and path.name[:2] != "._"]
    return inside[0] if len(inside) == 1 else folder


def _gunzip(source: Source, folder: Path) -> None:
    with gzip.open(source.path) as stream:
        size = 0
        while block := stream.read(2**20):  # measured first, so that a bomb never reaches the disk
            _check_totals(source, 1, size := size + len(block))
    _save(gzip.open(source.path), folder / source.path.stem)  # noqa: SIM115


def _unzip(source: Source, folder: Path) -> None:
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        # zipfile gives no more of a member than its declared size, so the sum can be trusted.
        _check_totals(source, len(members), sum(member.file_size for member in members))
        for member in members:
            target = _place(source, folder, member.filename)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile would unpack any amount of these in memory before it looks at the size.
                raise ValueError("it is a ZIP that is not compressed with deflate")
            if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16):
                _save(archive.open(member), target)


def _untar(source: Source, folder: Path) -> None:
    with tarfile.open(source.path, tarinfo=_Member) as archive:
        size = 0
        for number, member in enumerate(archive, 1):
            size += member.size
            _check_totals(source, number, size)
        for member in archive.getmembers():
            target = _place(source, folder, member.name)
            if member.isfile() and (stream := archive.extractfile(member)):
                _save(stream, target)


def _check_totals(source: Source, members: int, size: int) -> None:
    if size > MAX_BYTES:
        raise too_large(source.where)
    if members > MAX_MEMBERS:
        raise BadInput(f"{source.where} holds more than the limit of {MAX_MEMBERS:,} files. Unpack it first.")


def _place(source: Source, folder: Path, name: str) -> Path:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts:
        raise BadInput(
            f"{source.where} holds {name[:200]!r}, which points outside the archive. Pack it without that."
        )
    if len(path.parts) > MAX_DEPTH + 1:
        raise too_deep(f"{source.where}, {name[:60]!r}")
    return folder.joinpath(*path.parts)


def _save(stream: IO[bytes] | gzip.GzipFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with stream, target.open("wb") as file:
        shutil.copyfileobj(stream, file)
