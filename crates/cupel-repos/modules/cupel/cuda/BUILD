package(default_visibility = ["//visibility:public"])

[
    config_setting(
        name = "linux_" + cpu,
        constraint_values = ["@platforms//os:linux", "@platforms//cpu:" + cpu],
        visibility = ["//visibility:private"],
    )
    for cpu in ["x86_64", "aarch64"]
]

CPU = select({
    ":linux_x86_64": "x86_64",
    ":linux_aarch64": "aarch64",
    "//conditions:default": "",
})

# Gives $(NVCC), $(CUDA_PATH) and $(CUDA_VERSION) to a rule that names it in `toolchains`.
# Without CUDA it is incompatible, and so is all that depends on it.
detected_cuda_toolkit(
    name = "toolkit",
    cpu = CPU,
    target_compatible_with = select({
        ":is_enabled": [],
        ":is_off": [":CUDA_turned_on"],
        "//conditions:default": [":a_CUDA_toolkit_for_this_target"],
    }),
)

# No platform has these. The error for an incompatible target shows their names.
constraint_setting(name = "lack")

[
    constraint_value(name = name, constraint_setting = ":lack")
    for name in ["CUDA_turned_on", "a_CUDA_toolkit_for_this_target", "CUDA"]
]

config_setting(name = "is_off", values = {"cuda": "off"}, visibility = ["//visibility:private"])

detected_cuda_presence(name = "presence", cpu = CPU, visibility = ["//visibility:private"])

# Matches when there is a toolkit for the target, and --cuda is not off.
config_setting(name = "is_enabled", flag_values = {":presence": "True"})

alias(name = "is_valid_toolchain_found", actual = ":is_enabled")

# The runtime that CUDA targets link: cuda_runtime_static, cuda_runtime (shared) or no_cuda_runtime.
label_flag(name = "runtime", build_setting_default = ":cuda_runtime_static")

[
    detected_cuda_library(
        name = name,
        header = "cuda_runtime.h",
        libraries = [library],
        linkopts = ["-ldl", "-lpthread", "-lrt"],
        optional_libraries = ["libcudadevrt.a"],
        package = package,
    )
    for name, library, package in [
        ("cuda_runtime_static", "libcudart_static.a", "cuda-cudart-static"),
        ("cuda_runtime", "libcudart.so", "cuda-cudart-dev"),
    ]
]

# Libraries of the GPU's driver. A program is linked with a stub, and loads the real one.
[
    detected_cuda_library(name = name, from_driver = True, header = header, libraries = [library], package = package)
    for name, header, library, package in [
        ("driver", "cuda.h", "libcuda.so", "cuda-driver-dev"),
        ("nvml", "nvml.h", "libnvidia-ml.so", "cuda-nvml-dev"),
    ]
]

# Headers alone.
[
    detected_cuda_library(name = name, header = header, linkopts = linkopts, package = package)
    for name, header, linkopts, package in [
        ("headers", "cuda_runtime.h", [], "cuda-cudart-dev"),
        ("libcudacxx", "cuda/std/version", [], "cuda-cccl"),
        ("cub", "cub/version.cuh", [], "cuda-cccl"),
        ("thrust", "thrust/version.h", [], "cuda-cccl"),
        ("nvtx", "nvtx3/nvToolsExt.h", ["-ldl"], "cuda-nvtx-dev"),
    ]
]

NPP = ["nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu", "nppitc"]

# Each with a header, its files, the labels that it needs, and its package on conda-forge.
LIBRARIES = {
    "cublas": ("cublas_v2.h", ["cublas", "cublasLt"], [], "libcublas"),
    "cudnn": ("cudnn.h", ["cudnn"], [], "libcudnn"),
    "cufft": ("cufft.h", ["cufft", "cufftw"], [], "libcufft"),
    "cufile": ("cufile.h", ["cufile"], [], "libcufile"),
    "cupti": ("cupti.h", ["cupti"], [], "cuda-cupti"),
    "curand": ("curand.h", ["curand"], [], "libcurand"),
    "cusolver": ("cusolverDn.h", ["cusolver"], [":cublas", ":cusparse"], "libcusolver"),
    "cusparse": ("cusparse.h", ["cusparse"], [], "libcusparse"),
    "npp": ("npp.h", NPP + ["npps", "nppc"], [], "libnpp"),
    "nppi": ("nppi.h", NPP + ["nppc"], [], "libnpp"),
    "nvjitlink": ("nvJitLink.h", ["nvJitLink"], [], "libnvjitlink"),
    "nvjpeg": ("nvjpeg.h", ["nvjpeg"], [], "libnvjpeg"),
    "nvperf_host": ("nvperf_host.h", ["nvperf_host"], [], "cuda-cupti"),
    "nvperf_target": ("nvperf_target.h", ["nvperf_target"], [], "cuda-cupti"),
    "nvrtc": ("nvrtc.h", ["nvrtc"], [], "cuda-nvrtc"),
} | {name: ("npp.h", [name, "nppc"], [], "libnpp") for name in NPP + ["npps"]}

[
    detected_cuda_library(
        name = name,
        header = header,
        libraries = ["lib%s.so" % file for file in files],
        package = package + "-dev",
        deps = deps + [":runtime"],
    )
    for name, (header, files, deps, package) in LIBRARIES.items()
]

STATIC_LIBRARIES = {
    "cublas_static": ("cublas_v2.h", ["cublas_static", "cublasLt_static"], "libcublas-static"),
    "cufft_static": ("cufft.h", ["cufft_static"], "libcufft-static"),
    "cufft_static_nocallback": ("cufft.h", ["cufft_static_nocallback"], "libcufft-static"),
    "cufftw_static": ("cufftw.h", ["cufftw_static", "cufft_static"], "libcufft-static"),
    "curand_static": ("curand.h", ["curand_static"], "libcurand-static"),
    "nvjitlink_static": ("nvJitLink.h", ["nvJitLink_static", "nvptxcompiler_static"], "libnvjitlink-static"),
    "nvjpeg_static": ("nvjpeg.h", ["nvjpeg_static"], "libnvjpeg-static"),
    "nvptxcompiler": ("nvPTXCompiler.h", ["nvptxcompiler_static"], "libnvptxcompiler-dev"),
    "nvrtc_static": (
        "nvrtc.h",
        ["nvrtc_static", "nvrtc-builtins_static", "nvptxcompiler_static"],
        "cuda-nvrtc-static",
    ),
}

[
    detected_cuda_library(
        name = name,
        header = header,
        libraries = ["lib%s.a" % file for file in files],
        optional_libraries = ["libculibos.a"],
        package = package,
        deps = [":runtime"],
    )
    for name, (header, files, package) in STATIC_LIBRARIES.items()
]

# The names that rules_cuda's `@cuda` has for them.
[
    alias(name = name, actual = actual)
    for name, actual in {
        "cuda": ":driver",
        "cuda_headers": ":headers",
        "no_cuda_runtime": ":headers",
        "nvJitLink": ":nvjitlink",
        "nvJitLink_static": ":nvjitlink_static",
        "nvtx3": ":nvtx",
    }.items()
]
