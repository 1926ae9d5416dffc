"""Matrix products and Einstein summation against TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parity.ops.draws import FLOATS, generators, shapes, sizes, whole
from tests.parity.oracle import assert_same, seeded

types = st.sampled_from([*FLOATS, "int32", "int64", "complex64", "complex128"])


@pytest.mark.parametrize("name", ["BatchMatMul", "BatchMatMulV2"])
@seeded
@given(generators, shapes(0, 2), shapes(0, 2), shapes(3, 3), types, st.booleans(), st.booleans())
def test_batches(name, random, x_batch, y_batch, lengths, dtype, adj_x, adj_y):
    rows, inner, columns = lengths
    x = whole(random, x_batch + ((inner, rows) if adj_x else (rows, inner)), dtype)
    y = whole(random, y_batch + ((columns, inner) if adj_y else (inner, columns)), dtype)
    assert_same(name, x, y, adj_x=adj_x, adj_y=adj_y)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("limit", [3, 2**20, 2**40])
def test_large_integer_products_are_exact_and_wrap(dtype, limit):
    a, b = whole(np.random.default_rng(0), (2, 40, 40), dtype, limit)
    assert_same("MatMul", a, b)


@seeded
@given(st.data(), generators, types, st.lists(st.text("abcd", max_size=3), min_size=1, max_size=2))
def test_einsum(data, random, dtype, terms):
    size = {label: data.draw(sizes) for label in "abcd"}
    batch = data.draw(shapes(0, 2))
    output = "".join(random.choice(list("".join(terms)), random.integers(4))) if any(terms) else ""
    inputs, written = [], []
    for term in terms:
        shape = [size[label] for label in term]
        if data.draw(st.booleans()):
            at = random.integers(len(term) + 1)
            shape[at:at] = [random.choice([n, 1]) for n in batch[random.integers(2) :]]
            term = f"{term[:at]}...{term[at:]}"
        inputs.append(whole(random, shape, dtype, limit=1))
        written.append(term)
    at = random.integers(len(output) + 1)
    assert_same("Einsum", inputs, equation=f"{','.join(written)}->{output[:at]}...{output[at:]}")


@pytest.mark.parametrize(
    "equation", ["ij", "...j->j", "i->i", "ijk->i", "ii->i", "ij,jk->i", "1$->$1", "i j->i"]
)
def test_odd_equations(equation):
    assert_same("Einsum", [np.arange(6.0).reshape(2, 3)], equation=equation)
