"""Prints what `host.bzl` needs to know of the Python that runs this."""

import json
import sys
import sysconfig


def setting(name):
    return str(sysconfig.get_config_var(name) or "")


shared = "%s/libpython%s.so" % (setting("LIBDIR"), setting("LDVERSION"))
print(json.dumps({
    "executable": sys.executable,
    "folders": [folder for folder in sys.path if folder],
    "freethreaded": bool(setting("Py_GIL_DISABLED")),
    "include": sysconfig.get_path("include"),
    "is_virtual": sys.prefix != sys.base_prefix,
    "libraries": [shared + ".1.0", shared, "%s/%s" % (setting("LIBPL"), setting("LIBRARY"))],
    "multiarch": setting("MULTIARCH"),
    "platinclude": sysconfig.get_path("platinclude"),
    "static_linkopts": " ".join(setting(name) for name in ["LINKFORSHARED", "MODLIBS", "LIBS", "SYSLIBS"]).split(),
    "version": "%d.%d.%d" % sys.version_info[:3],
}))
