"""Names of types. Comparisons take them from here, and so do without loading Arrow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = dict[str, Any]
Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
