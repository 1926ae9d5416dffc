"""Decompositions of batches of matrices, and solutions of linear systems."""

from typing import Any

import numpy as np

from tfe.ops._checks import require
from tfe.ops._declare import COMPLEX, op
from tfe.ops._matrices import adjoint_of, broadcast_batch, check_matrices
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array
from tfe.runtime.errors import InvalidArgumentError

TYPES = f"double, float, half, {COMPLEX}"
T = f"T: {{{TYPES}}}"

# Well conditioned and not symmetric. Their lower triangles are those of positive definite matrices.
REGULAR = [[[4, 1, -1], [2, 5, 1], [1, -2, 6]], [[3, 0, 2], [-1, 4, 1], [1, 1, 5]]]
SINGULAR = [[1, 2], [2, 4]]

_SMALL = 64  # The most rows for which a matrix is eliminated by hand to see if it is singular.


def _check_square(name: str, x: Array) -> None:
    check_matrices(name, x)
    require(x.shape[-1] == x.shape[-2], f"'{name}' must hold square matrices")


def _check_system(matrix: Array, rhs: Array) -> None:
    _check_square("matrix", matrix)
    check_matrices("rhs", rhs)
    require(matrix.shape[-1] == rhs.shape[-2], "'matrix' and 'rhs' must have as many rows")


@op(
    "MatrixDeterminant",
    "input: T",
    "output: T",
    T,
    samples=[
        Sample(rand(2, 3, 3), tolerance=10),
        Sample(SINGULAR),
        Sample(rand(2, 0, 0)),
        Sample(rand(2, 3), fails=True),
    ],
    widen=True,
)
def determinant(x: Array) -> Any:
    _check_square("input", x)
    # LAPACK can take a NaN pivot for zero.
    return np.where(np.isnan(x).any((-2, -1)), np.nan, np.linalg.det(x))


def _has_zero_pivot(matrices: Array) -> bool:
    """Eliminates in the matrices' own precision. As in TensorFlow, a first pivot of NaN is zero."""
    rest = matrices.reshape(-1, *matrices.shape[-2:]).copy()
    if np.isnan(rest[:, 0, 0]).any():
        return True
    each = np.arange(len(rest))
    while rest.size:
        best = np.abs(rest[:, :, 0]).argmax(1)
        pivot_rows = rest[each, best][:, None]
        if (np.abs(pivot_rows[..., 0]) < np.finfo(rest.dtype).tiny).any():
            return True
        rest[each, best] = rest[:, 0]
        rest = rest[:, 1:, 1:] - rest[:, 1:, :1] / pivot_rows[..., :1] * pivot_rows[..., 1:]
    return False


def _solve(name: str, matrix: Array, rhs: Array) -> Array:
    """Refuses the matrices that TensorFlow finds singular.

    NumPy works in double precision, where rounding can hide a pivot that is zero in the input's
    own. One more column, of arbitrary values, blows up for such a matrix whatever `rhs` is.
    """
    size = matrix.shape[-1]
    columns = np.empty((*matrix.shape[:-1], rhs.shape[-1] + 1), matrix.dtype)
    columns[..., :-1], columns[..., -1] = rhs, np.cos(np.arange(size) ** 2)
    try:
        solution = np.linalg.solve(matrix, columns)
    except np.linalg.LinAlgError:
        solution = None
    if solution is not None and size <= _SMALL:
        growth = np.abs(solution[..., -1]).max(-1) * np.abs(matrix).max((-2, -1))
        suspect = ~(growth < 1e-3 / np.finfo(matrix.dtype).eps)
        if suspect.any() and _has_zero_pivot(matrix[suspect]):
            solution = None
    if solution is None:
        raise InvalidArgumentError(f"'{name}' is not invertible")
    # LAPACK can take a NaN pivot for zero, and then leaves some wrong values finite.
    return np.where(np.isnan(matrix).any((-2, -1), keepdims=True), np.nan, solution[..., :-1])


@op(
    "MatrixInverse",
    "input: T",
    "output: T",
    f"adjoint: bool = false; {T}",
    samples=[
        Sample(REGULAR),
        Sample(REGULAR[0], adjoint=True),
        Sample(rand(0, 2, 2)),
        Sample(SINGULAR, fails=True),
    ],
    widen=True,
)
def inverse(x: Array, *, adjoint: bool) -> Array:
    _check_square("input", x)
    if not x.size:
        return x
    return _solve("input", adjoint_of(x) if adjoint else x, np.eye(x.shape[-1], dtype=bool))


@op(
    "MatrixSolve",
    "matrix: T; rhs: T",
    "output: T",
    f"adjoint: bool = false; {T}",
    samples=[
        Sample(REGULAR, rand(2, 3, 2)),
        Sample(REGULAR[0], rand(3, 1), adjoint=True),
        Sample(SINGULAR, rand(2, 0)),
        Sample(SINGULAR, rand(2, 1), fails=True),
        Sample(REGULAR, rand(3, 1), fails=True),
    ],
    widen=True,
)
def solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    _check_system(matrix, rhs)
    require(matrix.shape[:-2] == rhs.shape[:-2], "the batch dimensions must be the same")
    return _solve("matrix", adjoint_of(matrix) if adjoint else matrix, rhs) if rhs.size else rhs


def _substitute(matrix: Array, x: Array, lower: bool) -> None:
    """Turns right-hand sides into solutions in place, by halves so that BLAS does the work."""
    size = matrix.shape[-1]
    if size == 1:
        x /= matrix
        return
    top, bottom = slice(size // 2), slice(size // 2, size)
    first, second = (top, bottom) if lower else (bottom, top)
    _substitute(matrix[..., first, first], x[..., first, :], lower)
    x[..., second, :] -= matrix[..., second, first] @ x[..., first, :]
    _substitute(matrix[..., second, second], x[..., second, :], lower)


@op(
    "MatrixTriangularSolve",
    "matrix: T; rhs: T",
    "output: T",
    f"lower: bool = true; adjoint: bool = false; T: {{bfloat16, {TYPES}}}",
    samples=[
        Sample(REGULAR, rand(2, 3, 2)),
        Sample(REGULAR, rand(3, 1), lower=False),
        Sample(REGULAR[0], rand(2, 3, 2), adjoint=True),
        Sample(REGULAR, rand(2, 1), fails=True),
    ],
    widen=True,
)
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    """A zero on the diagonal gives infinities, not an error."""
    _check_system(matrix, rhs)
    x = np.empty(broadcast_batch(matrix, rhs) + rhs.shape[-2:], rhs.dtype)
    if x.size:
        x[...] = rhs
        _substitute(adjoint_of(matrix) if adjoint else matrix, x, lower != adjoint)
    return x


@op(
    "Cholesky",
    "input: T",
    "output: T",
    T,
    samples=[Sample(REGULAR), Sample(rand(2, 0, 0)), Sample(rand(2, 3), fails=True)],
    widen=True,
)
def cholesky(x: Array) -> Array:
    """Reads the lower triangle. That of the result is NaN if a matrix is not positive definite."""
    _check_square("input", x)
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        matrices = x.reshape(-1, *x.shape[-2:])
    if len(matrices) == 1:
        return np.tril(np.full_like(x, np.nan))
    # NumPy does not say which of them failed.
    return np.concatenate([*map(cholesky, np.array_split(matrices, 2))]).reshape(x.shape)


def _magnitudes(results: list[Array]) -> list[Array]:
    """The sign or phase of each vector in a decomposition is arbitrary."""
    return [np.abs(result) for result in results]


def _values_and_shapes(results: list[Array]) -> list[Any]:
    """Vectors that were not asked for are scalars with no defined value."""
    return [results[0], *(result.shape for result in results[1:])]


@op(
    "Qr",
    "input: T",
    "q: T; r: T",
    f"full_matrices: bool = false; {T}",
    samples=[
        Sample(rand(2, 4, 3), compare=_magnitudes, tolerance=10),
        Sample(rand(2, 3), compare=_magnitudes, tolerance=10),
        Sample(rand(3, 2), full_matrices=True, compare=_magnitudes, tolerance=10),
        Sample(rand(2, 0), full_matrices=True),
        Sample(rand(3), fails=True),
    ],
    widen=True,
)
def qr(x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    check_matrices("input", x)
    return np.linalg.qr(x, "complete" if full_matrices else "reduced")


def _decompose_finite(decompose: Any, x: Array) -> list[Array]:
    """All results are NaN for a matrix that is not finite, on which LAPACK may fail or hang."""
    broken = np.asarray(~np.isfinite(x).all((-2, -1)))
    if not broken.any():
        return list(decompose(x))
    results = list(decompose(np.where(broken[..., None, None], 0, x)))
    for result in results:
        result[broken] = np.nan
    return results


@op(
    "SelfAdjointEigV2",
    "input: T",
    "e: T; v: T",
    f"compute_v: bool = true; {T}",
    samples=[
        Sample(REGULAR, compare=_magnitudes, tolerance=10),
        Sample(rand(4, 4), compute_v=False, compare=_values_and_shapes, tolerance=10),
        Sample(rand(2, 3), fails=True),
    ],
    widen=True,
)
def self_adjoint_eig(x: Array, *, compute_v: bool) -> tuple[Any, ...]:
    """Reads the lower triangle."""
    _check_square("input", x)
    if not np.isfinite(x).all():
        x = np.tril(x)
        require(x.shape[-1] == 1 or not np.isnan(x).any(), "'input' holds NaN")
    if compute_v:
        return tuple(_decompose_finite(np.linalg.eigh, x))
    return *_decompose_finite(lambda x: [np.linalg.eigvalsh(x)], x), 0


@op(
    "Svd",
    "input: T",
    "s: T; u: T; v: T",
    f"compute_uv: bool = true; full_matrices: bool = false; {T}",
    samples=[
        Sample(rand(2, 4, 3), compare=_magnitudes, tolerance=10),
        Sample(rand(2, 3), full_matrices=True, compare=_magnitudes, tolerance=10),
        Sample(rand(2, 3, 2), compute_uv=False, compare=_values_and_shapes),
        Sample(rand(2, 0), full_matrices=True),
        Sample(rand(3), fails=True),
    ],
    widen=True,
)
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Any, ...]:
    check_matrices("input", x)
    if not compute_uv:
        return *_decompose_finite(lambda x: [np.linalg.svd(x, compute_uv=False)], x), 0, 0
    u, s, v_adjoint = _decompose_finite(lambda x: np.linalg.svd(x, full_matrices), x)
    return s, u, adjoint_of(v_adjoint)
