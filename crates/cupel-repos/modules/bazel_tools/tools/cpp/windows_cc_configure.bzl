"""Finds Visual C++. Portable set-up code loads these everywhere, and calls them only on Windows."""

def _refusal(name):
    def refuse(*_arguments, **_named):
        fail("`%s` works only on Windows, where Cupel does not run" % name)

    return refuse

configure_windows_toolchain = _refusal("configure_windows_toolchain")
find_llvm_path = _refusal("find_llvm_path")
find_llvm_tool = _refusal("find_llvm_tool")
find_msvc_tool = _refusal("find_msvc_tool")
find_vc_path = _refusal("find_vc_path")
setup_vc_env_vars = _refusal("setup_vc_env_vars")
