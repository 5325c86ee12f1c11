"""The GPU: the pass against a plain read, CuPy and PyTorch; the fit against PyTorch and the CPU."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np
import pytest

import fastlogreg
from bench.judge import ACCURACY

cupy = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy  # noqa: E402

pytestmark = pytest.mark.parametrize("name", ["gpu"])
LARGE = [
    (m, n, 2, dtype)
    for dtype in ("float64", "float32")
    for m, n in [(20_000_000, 100), (2_000_000, 1_000)]
]
GROWING = [(10**power, 100, 2, "float64") for power in range(3, 7)]
FITS = [*GROWING, *LARGE, (2_000_000, 100, 10, "float64")]
MOST_ITERATIONS = 256


@lru_cache(maxsize=1)
def data(m, n, classes, dtype):
    """The generators of problems.py, on the card."""
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()
    torch.manual_seed(m + n)

    def normal(*shape):
        return torch.randn(*shape, dtype=getattr(torch, dtype), device="cuda")

    X = normal(m, n).addmm_(normal(m, 5), normal(5, n), beta=0.2**0.5, alpha=(0.8 / 5) ** 0.5)
    Z = X @ normal(n, classes if classes > 2 else 1)
    Z = 2 * Z / Z.std()
    if classes > 2:
        return X, (Z - torch.empty_like(Z).exponential_().log()).argmax(dim=1)
    return X, torch.bernoulli(torch.sigmoid(Z[:, 0] - 0.5))


def time_it(benchmark, function, rounds):
    def finished():
        answer = function()
        torch.cuda.synchronize()
        return answer

    benchmark.extra_info["card"] = torch.cuda.get_device_name()
    return benchmark.pedantic(finished, rounds=rounds, warmup_rounds=1)


def torch_sums(X, y, W, b):
    """The summed loss and its gradient, by hand, which is faster than autograd."""
    if len(W) == 1:
        z = torch.addmv(b, X, W[0])
        loss, residual = (
            binary_cross_entropy_with_logits(z, y, reduction="sum"),
            z.sigmoid_().sub_(y),
        )
        return loss, (residual @ X)[None], residual.sum()[None]
    Z = torch.addmm(b, X, W.T)
    loss, residual = cross_entropy(Z, y, reduction="none").sum(), Z.softmax(dim=1)
    residual[torch.arange(len(y), device="cuda"), y] -= 1
    return loss, residual.T @ X, residual.sum(dim=0)


@cupy.fuse()
def cupy_link(z, y):
    return cupy.logaddexp(0, z) - y * z, 1 / (1 + cupy.exp(-z)) - y


def cupy_sums(X, y, w, b):
    losses, residual = cupy_link(X @ w + b, y)
    return losses.sum(), residual @ X, residual.sum()


@pytest.mark.parametrize("who", ["plain read", "fastlogreg", "CuPy", "PyTorch"])
@pytest.mark.parametrize("shape", LARGE, ids=str, scope="module")
def test_pass(benchmark, name, shape, who):
    X, y = data(*shape)
    w, b = torch.linspace(-0.05, 0.05, X.shape[1]).to(X), torch.full([1], 0.25).to(X)
    arrays, w_on_host = [cupy.from_dlpack(t) for t in (X, y, w, b)], w.cpu().numpy()
    function = {
        "plain read": X.sum,
        "fastlogreg": lambda: fastlogreg.loss_and_gradient(*arrays[:2], w_on_host, 0.25),
        "CuPy": lambda: cupy_sums(*arrays),
        "PyTorch": lambda: torch_sums(X, y, w[None], b),
    }[who]
    if who != "plain read":
        answer = np.hstack(
            [
                np.ravel(np.asarray(part.tolist() if hasattr(part, "tolist") else part))
                for part in function()
            ]
        )
        expected = exact_sums(X, y, w[None], b)
        expected = torch.cat([part.ravel() for part in expected]).cpu().numpy() / len(X)
        np.testing.assert_allclose(
            answer / (1 if who == "fastlogreg" else len(X)), expected, 0, 1e-5
        )
    time_it(benchmark, function, rounds=15)


def exact_sums(X, y, W, b):
    """In float64, whatever the type of X."""
    W, b = (torch.as_tensor(part, dtype=torch.float64, device="cuda") for part in (W, b))
    y = y.double() if len(W) == 1 else y
    parts = [torch_sums(A.double(), c, W, b) for A, c in zip(X.chunk(16), y.chunk(16), strict=True)]
    return [sum(terms) for terms in zip(*parts, strict=True)]


def torch_lbfgs(X, y, classes, iterations, sums=torch_sums):
    dtype = X.dtype if sums is torch_sums else torch.float64
    W = torch.zeros(classes if classes > 2 else 1, X.shape[1], dtype=dtype, device="cuda")
    b = torch.zeros(len(W), dtype=dtype, device="cuda")

    def closure():
        loss, dW, db = sums(X, y, W, b)
        W.grad, b.grad = (dW + W) / len(X), db / len(X)
        return (loss + W.square().sum() / 2) / len(X)

    stops = {"tolerance_grad": 1e-8, "tolerance_change": 1e-14, "max_iter": iterations}
    torch.optim.LBFGS([W, b], history_size=20, line_search_fn="strong_wolfe", **stops).step(closure)
    return W.cpu().numpy(), b.cpu().numpy()


def objective(X, y, W, b):
    return float(exact_sums(X, y, W, b)[0]) + np.square(W, dtype=float).sum() / 2


@lru_cache
def minimum(shape):
    X, y = data(*shape)
    return objective(X, y, *torch_lbfgs(X, y, shape[2], 4 * MOST_ITERATIONS, exact_sums))


@pytest.mark.parametrize("who", ["fastlogreg", "PyTorch L-BFGS", "with the transfer", "on the CPU"])
@pytest.mark.parametrize("shape", FITS, ids=str, scope="module")
def test_fit(benchmark, name, shape, who):
    X, y = data(*shape)

    def is_accurate(answer):
        return abs(objective(X, y, *answer) / minimum(shape) - 1) <= ACCURACY

    if who == "PyTorch L-BFGS":  # stopped at the first iteration that is accurate enough
        iterations = bisect_left(
            range(MOST_ITERATIONS),
            True,
            lo=1,
            key=lambda k: is_accurate(torch_lbfgs(X, y, shape[2], k)),
        )
        if iterations == MOST_ITERATIONS:
            pytest.skip("never reaches the accuracy")
        answer = time_it(benchmark, lambda: torch_lbfgs(X, y, shape[2], iterations), rounds=3)
    else:
        given = (X, y) if who == "fastlogreg" else (X.cpu().numpy(), y.cpu().numpy())
        model = fastlogreg.LogisticRegression(device="cpu" if who == "on the CPU" else "cuda")
        time_it(benchmark, lambda: model.fit(*given), rounds=2 if "transfer" in who else 5)
        answer = model.coef_, model.intercept_
    assert is_accurate(answer)
