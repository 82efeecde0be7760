"""The input shapes that TensorFlow writes on its own ops, as in `(float[32,10];;int32[2])`, and their costs."""

import re

from profdb.model import costs
from profdb.model.costs import Cost
from profdb.model.tensors import Tensor, signature
from profdb.model.timeline import Label
from profdb.readers.shared.xla.lines import tensors_in

_PRODUCT = re.compile(r"(_Mkl|_MklNative|_)?(Fused)?(Batch)?MatMul(V\d)?")
_ELEMENTWISE = re.compile(
    r"Add(V2|N)?|Sub|Mul|RealDiv|Div(NoNan)?|Pow|Neg|Square(dDifference)?|R?[Ss]qrt(Grad)?|Exp|Log|Erfc?|"
    r"(Relu6?|Tanh|Sigmoid|Elu|LeakyRelu)(Grad)?|BiasAdd|M(ax|in)imum|(Log)?Softmax"
)


def with_shapes(label: Label, stated: str | None) -> Label:
    if not stated or not stated.startswith("(") or not (inputs := tensors_in(stated)):
        return label
    return label._replace(signature=signature(inputs), costs=_cost(label.op_type or "", inputs).amounts)


def _cost(op_type: str, inputs: list[Tensor]) -> Cost:
    """Strides are not recorded, so only a convolution's gradient for its input shows all its sizes."""
    if _PRODUCT.fullmatch(op_type) and len(inputs) > 1 and min(len(each.shape) for each in inputs[:2]) > 1:
        return _product(inputs)
    if (
        op_type == "Conv2DBackpropInput"
        and [len(each.shape) for each in inputs] == [1, 4, 4]
        and inputs[1].elements
    ):
        _, weight, gradient = inputs
        return costs.multiplying(costs.convolution_steps(gradient, weight, weight.shape[-1]), weight.dtype)
    if _ELEMENTWISE.fullmatch(op_type):
        return costs.moving(*inputs, max(inputs, key=lambda each: each.elements))
    return Cost()


def _product(inputs: list[Tensor]) -> Cost:
    """Nor is it recorded which side is transposed, so the size that both share must be the only one."""
    left, right = (each.shape for each in inputs[:2])
    if len(shared := {*left[-2:]} & {*right[-2:]}) != 1 or 0 in shared:
        return Cost()
    contracted = shared.pop()
    sides = (shape[-2] * shape[-1] // contracted for shape in (left, right))
    result = Tensor((*costs.broadcast(left[:-2], right[:-2]), *sides), inputs[0].dtype)
    return costs.multiplying(costs.product_steps(result, contracted), result.dtype, [*inputs, result])
