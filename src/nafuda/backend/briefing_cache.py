"""Keeping ended and erased notes out of the briefings that hooks have cached on this machine."""

from nafuda.base.cache import Cache

BRIEFINGS = Cache("briefings")  # also for anything else that may quote a note, since erasing one clears it
_BULLET_BYTES = 2  # before a note's label, on its line


def invalidate(labels: list[str]) -> None:
    """Remove the lines of the notes with these labels. The change is stored already, so this never fails."""
    prefixes = tuple(label.encode("utf-8", "replace") for label in labels)
    for name in filter(str.isalnum, BRIEFINGS.names()):  # other entries are not briefings
        lines = BRIEFINGS.read_bytes(name).split(b"\n")
        kept = [line for line in lines if not line.startswith(prefixes, _BULLET_BYTES)]
        if len(kept) < len(lines):
            BRIEFINGS.write(name, b"\n".join(kept))


def drop_cached_briefings() -> None:
    BRIEFINGS.clear()
