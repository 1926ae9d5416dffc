"""Where PrintV2 writes."""

import contextlib
import io

import pytest

import tfe


def test_prints_any_bytes_to_the_stream(capfdbinary):
    tfe.raw_ops.PrintV2(b"\xff\0", output_stream="stdout", end="|")
    tfe.raw_ops.PrintV2("é")
    assert capfdbinary.readouterr() == (b"\xff\0|", "é\n".encode())


def test_prints_to_a_stream_of_text():
    with contextlib.redirect_stderr(io.StringIO()) as stream:
        tfe.raw_ops.PrintV2("é", output_stream="log(info)")
    assert stream.getvalue() == "é\n"


def test_appends_to_a_file(tmp_path):
    for text in "ab":
        tfe.raw_ops.PrintV2(text, output_stream=f"file://{tmp_path}/log")
    assert (tmp_path / "log").read_text() == "a\nb\n"
    with pytest.raises(tfe.errors.NotFoundError, match="cannot write"):
        tfe.raw_ops.PrintV2("a", output_stream=f"file://{tmp_path}/no/log")
