"""Labels that depend on what autograd recorded about an event."""

import numpy as np

from profdb.model.arrays import Codes
from profdb.model.tables import Ints
from profdb.model.timeline import Label


def mark_differentiable(labels: Codes[Label], label: Ints, forward_ops: Ints) -> None:
    codes, code = np.unique(label[forward_ops], return_inverse=True)
    marked = [labels(labels.items[each]._replace(differentiable=True)) for each in codes.tolist()]
    label[forward_ops] = np.array(marked, np.int32)[code]
