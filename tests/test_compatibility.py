"""How much of TensorFlow there is, and that docs/compatibility.md says so."""

from tests.compatibility import PAGE, current_page, exported, listed


def test_page_is_current():
    is_current = PAGE.read_text() == current_page()
    assert is_current, "docs/compatibility.md is stale; run `make docs`"


def test_every_symbol_that_clients_use_is_exported():
    assert listed("client_symbols") - exported() == set()


def test_most_of_tensorflows_symbols_are_exported():
    assert len(listed("tensorflow_symbols") & exported()) >= 530
