"""The versions and platforms that a project may ask for. Each of them gets the host's Python."""

MINOR_MAPPING = {"3.%d" % minor: "3.%d.0" % minor for minor in range(8, 16)}

PLATFORMS = {
    "%s-%s" % (cpu, system): struct(
        arch = cpu,
        compatible_with = ["@platforms//os:" + os, "@platforms//cpu:" + cpu],
        flag_values = {},
        os_name = os,
        target_settings = [],
    )
    for cpu in ["aarch64", "x86_64"]
    for os, system in [("linux", "unknown-linux-gnu"), ("osx", "apple-darwin"), ("windows", "pc-windows-msvc")]
}

# Nothing is downloaded.
TOOL_VERSIONS = {}
