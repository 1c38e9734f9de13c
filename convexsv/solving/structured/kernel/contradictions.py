"""Hard rows that no scores can meet, whatever the kernel. The solver would run on for long."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog

from convexsv.solving.structured.kernel.combinations import Several
from convexsv.solving.structured.kernel.problem import KernelQP


def has_ray(qp: KernelQP, rows: Several) -> bool:
    """Whether the QP falls without end along a direction that moves neither w nor a scalar.

    `rows` is B with its long rows.
    """
    box = qp.feasible
    ends = np.column_stack([-1.0 * np.isinf(box.lower), 1.0 * np.isinf(box.upper)])
    hard = np.flatnonzero(ends.any(axis=1) & (qp.curvatures == 0))
    if not (q := qp.q[hard]).any():
        return False
    others = box.A if qp.Z is None else np.hstack([box.A, qp.Z])
    E = sp.hstack([rows.B[hard], sp.csr_array(others[hard])], format="csr").T
    sizes = np.ravel(abs(E).sum(axis=1))
    E = sp.diags_array(1 / sizes[sizes > 0]) @ sp.csr_array(E)[np.flatnonzero(sizes)]
    x = linprog(-q / abs(q).max(), A_eq=E, b_eq=np.zeros(E.shape[0]), bounds=ends[hard]).x
    # Their own constants may be mere rounding, as a mean of centred targets is.
    if x is None or not q @ x > 1e-9 * abs(qp.q).max() * abs(x).sum():
        return False
    return bool(np.all(abs(E @ x) <= 1e-12 * abs(x).max()))
