"""What a GPU kernel is for, and which numbers it multiplies, from its name alone.

Compilers and graphs take a kernel's op away, so its name is often all that there is.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from profdb.model.kernels import qualified_name

MATMUL, CONVOLUTION, ATTENTION = "matmul", "convolution", "attention"
# The categories that multiply matrices. A model's time and flops are mostly theirs.
PRODUCTS = (MATMUL, CONVOLUTION, ATTENTION)
# A whole replay, where the profiler did not look inside.
OPAQUE_GRAPH = "graph"


class Family(NamedTuple):
    name: str
    category: str
    # Searched in the kernel's name, in lower case.
    pattern: str


INDUCTOR = "Inductor"
# The first match wins.
FAMILIES = (
    Family("CUDA graph", OPAQUE_GRAPH, r"^cuda graph"),
    # Inductor names a kernel after all the ops that it replaces, so only the prefix says what it does.
    Family(INDUCTOR, ATTENTION, r"^triton_(tem_.*flex_attention|flex_)"),
    Family(INDUCTOR, CONVOLUTION, r"^triton_(tem_(?!.*mm).*)?convolution"),
    Family(INDUCTOR, MATMUL, r"^triton_(tem_|b?mm)"),
    Family(INDUCTOR, "normalization", r"^triton_(red|per)_.*(_norm|softmax)"),
    Family(INDUCTOR, "reduction", r"^triton_(red|per|spl)_"),
    Family(INDUCTOR, "elementwise", r"^triton_(poi_|for_|_?(\d|$))"),
    # These helpers carry the name of the library that they serve.
    Family(
        "KV cache",
        "data movement",
        r"reshape_and_cache|concat_and_cache|_kv_(cache|indices|buffer)_?(update|triton|kernel)?$",
    ),
    Family("Rotary embedding", "elementwise", r"rotary|(?<![a-z])m?rope"),
    Family(
        "Sampling",
        "sampling",
        r"(?<!up)(?<!down)(?<!re)(?<!grid_)sampl(e|ing)|multinomial|"
        r"gumbel|top_?p(?![a-z])|topk_?topp|renormprob|penalt",
    ),
    Family(
        "MoE routing",
        "routing",
        r"moe_?(align|sort|sum|permute|unpermute)|routing|topk_?gating|"
        r"topk_?softmax|grouped_topk|bitmatrix|^_topk_forward|expert_tokens|"
        r"expandinputrows",
    ),
    Family(
        "MoE products",
        MATMUL,
        r"fused_moe|fmoe|moe_?(gemm|stage|wna16)|matmul_ogs|^bmm_|grouped_?(gemm|mm)|(?<![a-z])gmm",
    ),
    Family("FlashInfer", "normalization", r"flashinfer.*norm"),
    Family("FlashInfer", "elementwise", r"flashinfer.*act_and_mul"),
    Family(
        "FlashInfer", ATTENTION, r"batch(prefill|decode)|single(prefill|decode)|mergestate|flashinfer.*mla"
    ),
    Family(
        "Quantization",
        "quantization",
        r"^(?!.*(gemm|norm|attn|attention)).*(quant|cvt_fp\d+_to_fp|cast_transpose|(?<![a-z])amax_)",
    ),
    Family("cuDNN", ATTENTION, r"cudnn.*(sdpa|fmha|flash)"),
    Family("FlashAttention", ATTENTION, r"flash_?(fwd|bwd|attn|mla)|flash.{0,3}enable_sm"),
    Family("AITER", ATTENTION, r"(aiter|ck_tile).*(fmha|mla_|pa_)"),
    Family("Transformer Engine", ATTENTION, r"fused_attn"),
    Family(
        "Attention",
        ATTENTION,
        r"attention|attn|fmha|sage_(fwd|bwd)|(?<![a-z])(mha|xqa)(?![a-z])|"
        r"^_(fwd|bwd)_(grouped_)?kernel|delta_rule|selective_(scan|state)",
    ),
    Family("cuDNN", "normalization", r"(?<![a-z])bn_(fw|bw)|miopenbatchnorm"),
    Family(
        "cuDNN",
        "data movement",
        r"n[chw]{3}ton[chw]{3}|batched_transpose|subtensorop|(convert|scalepacked)tensor",
    ),
    Family(
        "cuDNN",
        CONVOLUTION,
        r"fprop|dgrad|wgrad|winograd|scudnn|hcudnn|\dcudnn|convolve|implicit_?gemm|cutlass\w*_cudnn",
    ),
    Family(
        "MIOpen", CONVOLUTION, r"^igemm_(fwd|bwd|wrw)|naive_conv|miopen\w*conv|grouped_conv|xdlops_bwd_weight"
    ),
    Family(
        "cuBLAS",
        MATMUL,
        r"nvjet|xmma_gemm|^(ampere|turing|volta|maxwell|hopper)_\w*gemm|"
        r"gem[vm](sn|k1|2[nt]|nsp|x)|splitkreduce|cublas",
    ),
    Family("hipBLASLt", MATMUL, r"^(custom_)?cijk_"),
    Family("CUTLASS", MATMUL, r"cutlass.*gemm"),
    Family("AITER", MATMUL, r"(aiter|ck_tile|ck::|^_zn2ck).*gemm|wvsplitk|llmm1"),
    Family("Transformer Engine", "normalization", r"(?<![a-z])(ln|rmsnorm)_(fwd|bwd)"),
    Family("Products", MATMUL, r"(?<!fb)gemm|(?<![a-z])gemv|matmul|marlin|machete|scaled_mm"),
    Family("Activation", "elementwise", r"act_and_mul|silu_and_mul|swiglu|gated_act"),
    Family(
        "Optimizer", "optimizer", r"fused(adam|sgd|adagrad|lamb)|adam\w*functor|multi_tensor_(adam|lamb|sgd)"
    ),
    Family("PyTorch", "interpolation", r"upsample|grid_sampler"),
    Family("PyTorch", "normalization", r"rowwisemoments|gammabeta"),
    Family(
        "PyTorch", "data movement", r"catarray|direct_copy_kernel|_copy_kernel_cuda|transform_bias_rescale"
    ),
    Family("CUB", "reduction", r"(cub|rocprim)\w*::|radix|bitonic|topk|tensor_kernel_scan"),
)
_PATTERNS = [(family, re.compile(family.pattern)) for family in FAMILIES]

# The type of a product's inputs. The first match wins, so a name with several is read as its narrowest.
_NUMBER_TYPES = {
    "float4": r"fp4|e2m1|nvjet_(sm\d+_)?oo",
    "float8": r"fp8|e4m3|e5m2|nvjet_(sm\d+_)?[qr]{2}|cijk_\w{4}_\w{4}_(f8|b8)",
    "int8": r"_i8i8|gemm\w*_s8_\d|int8|i\d+gemm|cijk_\w{4}_\w{4}_i8",
    "bfloat16": r"bf16|bfloat16|df16b|nvjet_(sm\d+_)?t|cijk_\w{4}_\w{4}_b",
    "float16": r"(?<!b)(fp|f)16|half|[_h]h\d*gemm|_h\d*cudnn|nvjet_(sm\d+_)?h|cijk_\w{4}_\w{4}_h",
    "tfloat32": r"tf32|tfloat32|s1688gemm_\d|nvjet_(sm\d+_)?s|cijk_\w{4}_\w{4}_s_mx",
    "float64": r"(?<![a-z])dgemm|f64|d884gemm|cijk_\w{4}_\w{4}_d",
    "float32": r"(?<![a-z])sgemm|scudnn|f32f32|fp32|cutlass[fb]_f32|cijk_\w{4}_\w{4}_s|^[^<]*<(int, int, )?float[,>]",
}
# CUTLASS and Composable Kernel write what they do into template arguments, and real names reach this length.
_LONGEST_NAME = 1500
# Under these names the function says nothing, and the template arguments say all.
_LAUNCHER = re.compile(r"cutlass|kentry|enable_if|elementwise_kernel|multi_tensor_apply|^kernel\d?$")


@lru_cache(2**14)
def family_of(kernel: str) -> Family | None:
    function = qualified_name(kernel[:_LONGEST_NAME]).lower()
    words = kernel[:_LONGEST_NAME].lower() if _LAUNCHER.search(function) else function
    return next((family for family, pattern in _PATTERNS if pattern.search(words)), None)


@lru_cache(2**14)
def number_type_of(kernel: str) -> str | None:
    """None for a kernel that multiplies no matrices, or whose name does not say."""
    family = family_of(kernel)
    if family is None or family.category not in PRODUCTS:
        return None
    words = kernel[:_LONGEST_NAME].lower()
    return next((name for name, pattern in _NUMBER_TYPES.items() if re.search(pattern, words)), None)


def is_generated(name: str) -> bool:
    """Whether PyTorch's compiler wrote this kernel, or the op that launches it."""
    family = family_of(name)
    return name.startswith("cpp_fused") or (family is not None and family.name == INDUCTOR)
