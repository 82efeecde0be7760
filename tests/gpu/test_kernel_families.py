"""A kernel's category and number type, without its op."""

from profdb.model.kernel_families import FAMILIES, family_of
from tests.builders.kineto import kernel, launched, trace

KERNELS = {
    "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT": ("matmul", "bfloat16"),
    "nvjet_sm100_qqtst_128x128_128x6_h_bz_TNT": ("matmul", "float8"),
    "ampere_sgemm_128x64_tn": ("matmul", "float32"),
    "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_tn": ("matmul", "float16"),
    "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32": ("matmul", "tfloat32"),
    "void gemv2T_kernel_val<int, int, float, float, 128>(float)": ("matmul", "float32"),
    "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_tn_align4>(Params)": (
        "matmul",
        "tfloat32",
    ),
    "_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalINS_12float_e4m3_tEEE": ("matmul", "float8"),
    "sm80_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc": ("convolution", "bfloat16"),
    "void cudnn::bn_fw_tr_1C11_kernel_NCHW<float>(x)": ("normalization", None),
    "void cudnn::ops::nchwToNhwcKernel<float>(x)": ("data movement", None),
    "cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7": ("attention", "float16"),
    "igemm_fwd_gtcx2_nhwc_bf16_bx0_ex1": ("convolution", "bfloat16"),
    "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT256x224x64": ("matmul", "bfloat16"),
    "Cijk_Ailk_Bljk_SB_Bias_AS_SAV_UserArgs_MT64x64x16": ("matmul", "float32"),
    "void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, cutlass::half_t>>(x)": ("attention", "float16"),
    "void flashinfer::BatchDecodeWithPagedKVCacheKernel<2, __nv_bfloat16>(x)": ("attention", "bfloat16"),
    "void flashinfer::norm::FusedAddRMSNormKernel<8>(x)": ("normalization", None),
    "void flashinfer::activation::act_and_mul_kernel<half>(x)": ("elementwise", None),
    "void flashinfer::sampling::TopKTopPSamplingFromProbKernel<1024>(x)": ("sampling", None),
    "aiter::fmha_fwd_hd128_bf16_rtz": ("attention", "bfloat16"),
    "void ck_tile::kentry<1, ck_tile::BatchedGemmKernel<x>>(y)": ("matmul", None),
    "void transformer_engine::normalization::ln_fwd_tuned_kernel<x>(y)": ("normalization", None),
    "void transformer_engine::fused_attn::cu_seqlens_kernel(x)": ("attention", None),
    "void transformer_engine::cast_transpose_kernel<x>(y)": ("quantization", None),
    "fused_moe_kernel": ("matmul", None),
    "bmm_E2m1_E2m1E2m1_Fp32_t128x8x512": ("matmul", "float4"),
    "_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1": ("matmul", "float4"),
    "void vllm::moe::moe_align_block_size_kernel<int>(x)": ("routing", None),
    "void marlin::Marlin<x>(y)": ("matmul", None),
    "kernel_unified_attention_2d": ("attention", None),
    "void vllm::reshape_and_cache_flash_kernel<x>(y)": ("data movement", None),
    "void vllm::rotary_embedding_kernel<x>(y)": ("elementwise", None),
    "void vllm::act_and_mul_kernel<x>(y)": ("elementwise", None),
    "triton_tem_fused_addmm_3": ("matmul", None),
    "triton_tem_fused_convolution_1": ("convolution", None),
    "triton_tem_fused_flex_attention_0": ("attention", None),
    "triton_poi_fused__to_copy_convolution_2": ("elementwise", None),
    "triton_red_fused_sum_4": ("reduction", None),
    "triton_per_fused_add_native_layer_norm_1": ("normalization", None),
    "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float>>(x)": ("optimizer", None),
    "void at::native::upsample_bilinear2d_out_frame<float>(x)": ("interpolation", None),
    "void at::native::RowwiseMomentsCUDAKernel<float>(x)": ("normalization", None),
    "void at::native::CatArrayBatchedCopy<float>(x)": ("data movement", None),
    "void at_cuda_detail::cub::DeviceRadixSortOnesweepKernel<x>(y)": ("reduction", None),
    "CUDA graph 4": ("graph", None),
}


def test_each_family_gives_its_category_and_number_type(load, rows):
    load(trace([kernel(name, 10 * at, 5) for at, name in enumerate(KERNELS)]))
    found = rows("select kernel, category, number_type from kernel_calls")
    assert {name: tuple(facts) for name, *facts in found} == KERNELS
    assert set(map(family_of, KERNELS)) == set(FAMILIES)


def test_a_product_is_one_under_any_op_unless_that_is_a_convolution_or_attention(load, rows):
    ops = {"LayerNormLinear": "matmul", "aten::cudnn_convolution": "convolution", "aten::mm": "matmul"}
    load(
        trace(
            [
                e
                for at, op in enumerate(ops)
                for e in launched(op, "ampere_sgemm_64x64_nn", 100 * at, 5, at + 1)
            ]
        )
    )
    assert dict(rows("select op, category from op_metrics where side = 'device'")) == ops
