"""Definition files, as people type and save them."""

import pytest

from nextpoint import read_definition
from nextpoint.errors import Invalid

DEFINITION = {
    "name": "cake",
    "parameters": [
        {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": True},
        {"name": "crème", "type": "categorical", "values": ["yes", "no", "off", "12:30"]},
    ],
}
FILES = {
    "a.yaml": """name: cake
parameters:
  - {name: lr, type: float, low: 1e-5, high: 1E-1, log: true}
  - name: crème
    type: categorical
    values: [yes, no, off, 12:30]
""",
    "a.TOML": """name = "cake"
parameters = [
  {name = "lr", type = "float", low = 1e-5, high = 0.1, log = true},
  {name = "crème", type = "categorical", values = ["yes", "no", "off", "12:30"]},
]
""",
    "a.json": """{"name": "cake", "parameters": [
  {"name": "lr", "type": "float", "low": 1e-5, "high": 0.1, "log": true},
  {"name": "crème", "type": "categorical", "values": ["yes", "no", "off", "12:30"]}
]}
""",
}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_each_format_gives_the_same_definition(tmp_path, file, encoding, newline):
    (tmp_path / file).write_text(FILES[file], encoding, newline=newline)
    assert read_definition(tmp_path / file) == DEFINITION


@pytest.mark.parametrize(
    "file, content, cause",
    [
        ("a.yaml", b"name: a\nname: b\n", "duplicate key.*line 2"),
        ("a.json", b'{"name": "a", "name": "b"}', "'name' is there twice"),
        ("a.yaml", b"parameters:\n\t- a\n", "line 2"),
        ("a.yaml", b"name: !!python/name:os.getcwd\n", "constructor"),
        ("a.yaml", b"name:\xc2\xa0a\nseed: 1\n", "line 1 has a no-break space"),
        ("a.json", b"// mine\n{}", "that line is '// mine'"),
        ("a.json", b"", "the file is empty"),
        ("a.yaml", b"- name: x\n", "a mapping of fields"),
        ("a.toml", b"name = cake\n", "line 1"),
        *((file, text.encode("cp1252"), "save the file as UTF-8") for file, text in FILES.items()),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, file, content, cause):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        read_definition(tmp_path / file)
