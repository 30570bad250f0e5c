from nafuda.base import log


def test_the_log_does_not_grow_without_end(home):
    for number in range(1000):
        log.warn("/shop", f"{number} " + "x" * 1000)

    assert sum(file.stat().st_size for file in (home / "nafuda").iterdir()) < 2 * 260 * 1024
    assert log.entries()[-1].message.startswith("999 ")
