import pytest

from pipeline.common.fingerprint import behaviour_digest

CODE = 'from pipeline.a import half\nimport cv2\n\ndef f(x):\n    return half(x) + 1, "a"\n'


def digest_of(folder, **files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return behaviour_digest(folder.iterdir())


def test_comments_docstrings_formatting_and_moves_change_no_fingerprint(tmp_path):
    tidied = (
        '"""Now with words."""\nimport cv2\nfrom pipeline.moved.b import half\n'
        "def f(\n  x,\n):\n  '''More words.'''\n  return (half(x)+1, 'a')  # and a comment\n"
    )
    before = digest_of(tmp_path / "old", a_py=CODE, b_py="y = 2", c_toml="k = 1")
    after = {"z_py": tidied, "b_py": "y = 2", "c_toml": "# why\nk=1", "new_py": '"""Empty."""'}
    assert digest_of(tmp_path / "new", **after) == before


@pytest.mark.parametrize(
    "edit", [("+ 1", "+ 2"), ('"a"', '"b"'), ("cv2", "other as cv2"), ("t half", "t third as half")]
)
def test_a_change_in_what_code_does_changes_its_fingerprint(edit, tmp_path):
    edited = digest_of(tmp_path / "new", a_py=CODE.replace(*edit))
    assert edited != digest_of(tmp_path / "old", a_py=CODE)
