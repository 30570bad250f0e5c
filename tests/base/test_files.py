import pytest

from nafuda.base.errors import BadInput
from nafuda.base.files import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_is_read_in_any_unicode_encoding(encoding):
    assert decode("# 名札\r\nnotes\r".encode(encoding), "a.md") == "# 名札\nnotes\n"


def test_a_legacy_encoding_is_refused_with_its_line():
    with pytest.raises(BadInput, match=r"a\.md, line 2"):
        decode("# Notes\n名札".encode("shift_jis"), "a.md")
