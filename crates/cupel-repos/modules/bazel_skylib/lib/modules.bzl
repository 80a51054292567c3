"""Helpers for module extensions."""

def _use_all_repos(module_ctx, reproducible = False):
    """Returns metadata that asks the root module to import every repository of the extension."""
    regular = module_ctx.root_module_has_non_dev_dependency
    return module_ctx.extension_metadata(
        root_module_direct_deps = "all" if regular else [],
        root_module_direct_dev_deps = [] if regular else "all",
        reproducible = reproducible,
    )

def _as_extension(macro, doc = None):
    """Makes an extension of a WORKSPACE macro that needs no arguments."""

    def implementation(module_ctx):
        macro()
        return _use_all_repos(module_ctx, reproducible = True)

    return module_extension(implementation, doc = doc or "")

modules = struct(as_extension = _as_extension, use_all_repos = _use_all_repos)
