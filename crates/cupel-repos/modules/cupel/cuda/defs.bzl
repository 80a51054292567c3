"""The CUDA rules. Their attributes are those of rules_cuda."""

def cuda_library(**attrs):
    """Compiles CUDA sources into a static library that C++ and CUDA rules can depend on."""
    native.cuda_library(**attrs)

def cuda_objects(**attrs):
    """Compiles CUDA sources for the `cuda_library` above them, whose `rdc` decides their form."""
    native.cuda_objects(**attrs)

def cuda_binary(**attrs):
    """A program, or with `linkshared` a shared library, from CUDA sources."""
    native.cuda_binary(**attrs)

def cuda_test(**attrs):
    """A test from CUDA sources."""
    native.cuda_test(**attrs)

def _choose(condition, chosen, otherwise):
    return select({Label(condition): chosen, "//conditions:default": otherwise})

def if_cuda(if_true, if_false = []):
    """A `select` on whether this build has CUDA."""
    return _choose(":is_enabled", if_true, if_false)

def if_linux(if_true, if_false = []):
    """A `select` on whether the target is Linux."""
    return _choose("@platforms//os:linux", if_true, if_false)

def if_windows(if_true, if_false = []):
    """A `select` on whether the target is Windows."""
    return _choose("@platforms//os:windows", if_true, if_false)

def requires_cuda():
    """For `target_compatible_with` of a target that makes no sense without CUDA."""
    return if_cuda([], [Label(":CUDA")])
