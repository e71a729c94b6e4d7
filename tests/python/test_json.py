"""What the readers of all JSON formats share: encodings, limits, numbers and the order of keys."""

import json

import pytest

import frit
from checks import sample

SAVED = """\
{
  "format": "frit-schedule",
  "version": 1,
  "kernels": [
    {
      "id": "größe 😀",
      "device": "cpu",
      "extents": [9223372036854775807, 300],
      "regroup": [{"axis": "i0", "sheds": 2}, {"axis": "i0", "absorbs": "i1"}],
      "stages": ["\\"\\\\\\u0009"],
      "nests": [{"steps": [{"value": "%1"}], "prefetches": [{"value": "%0", "distance": -8}]}, {}]
    }
  ]
}
"""


def load(tmp_path, contents):
    (tmp_path / "s.json").write_bytes(contents)
    return frit.Schedule.load(tmp_path / "s.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_with_a_byte_order_mark_is_saved_again_as_utf_8(tmp_path, encoding):
    assert load(tmp_path, ("\ufeff" + SAVED.replace("\n", "\r\n")).encode(encoding)).to_json() == SAVED


def test_a_large_integer_may_be_written_with_a_point(tmp_path):
    assert load(tmp_path, SAVED.replace("807", "807.00").encode()).to_json() == SAVED


WRONG = {
    "repeated key": (b'{"a": {"b": 1, "c": 2, "b": 1}}', "the key 'b' appears twice"),
    "deepest": (b"[" * 64 + b"]" * 64, "expected an object, not a list"),
    "too deep": (b"[" * 65 + b"]" * 65, "nested more than 64 deep"),
    "blank": (b"\xef\xbb\xbf \r\n", "it is empty"),
    "zero byte": (SAVED.encode() + b"\0more", "zero byte"),
    "half a character": (SAVED.encode("utf-16")[:-1], "UTF-16 text is damaged or cut short"),
    "NaN": (SAVED.replace("300", "NaN").encode(), "not valid JSON.*line 8"),
    "past int64": (SAVED.replace("807", "808").encode(), "kernel 0: expected an integer in 'extents'"),
    "null": (SAVED.replace('"cpu"', "null").encode(), "kernel 0: 'device' is missing in 'kernels'"),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, case):
    contents, cause = WRONG[case]
    with pytest.raises(ValueError, match=rf"s\.json: .*{cause}"):
        load(tmp_path, contents)


def test_the_number_of_values_is_limited(tmp_path):
    with pytest.raises(ValueError, match="more than 8000000 values"):
        load(tmp_path, b"[" + b"0," * 8_000_000 + b"0]")


def test_an_object_may_have_many_keys(tmp_path):
    # A search for each key among those before it would take minutes.
    document = json.loads(SAVED) | {f"note {i}": i for i in range(500_000)}
    with pytest.raises(ValueError, match="'note 0' is not among the keys format, version, kernels"):
        load(tmp_path, json.dumps(document).encode())


def test_a_tuning_file_keeps_the_keys_of_other_entries_in_order(tmp_path):
    entry = (
        '{\n      "threads": 1,\n      "target": "other",\n      "kernel": "k",\n'
        '      "later": [1e-07, 0.1, true, null, 18446744073709551615],\n'
        '      "seconds": 1,\n      "automatic_seconds": 2.5,\n      "candidates": 3\n    }'
    )
    file = tmp_path / "tuning.json"
    file.write_text(f'{{"format": "frit-tuning", "version": 1, "by": "me", "kernels": [{entry}]}}')
    frit.jit(lambda x: x + 1, schedule=frit.Tuning(0.01, file))(sample(300))
    assert len(json.loads(file.read_text())["kernels"]) == 2
    assert entry in file.read_text()
    assert json.loads(file.read_text())["by"] == "me"
