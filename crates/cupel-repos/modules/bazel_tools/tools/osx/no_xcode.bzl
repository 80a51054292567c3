"""What portable toolchains learn about Xcode on a machine without it: Bazel's defaults."""

_SDK_VERSIONS = {"catalyst": "8.4", "ios": "8.4", "macos": "10.11", "tvos": "9.0", "visionos": "1.0", "watchos": "2.0"}

def _minimum_os(platform_type):
    return apple_common.dotted_version(_SDK_VERSIONS[platform_type])

def _sdk_version(platform):
    return _minimum_os(platform.platform_type)

def _xcode_version():
    return None

def _no_xcode(_ctx):
    return [apple_common.XcodeVersionConfig(
        minimum_os_for_platform_type = _minimum_os,
        sdk_version_for_platform = _sdk_version,
        xcode_version = _xcode_version,
    )]

no_xcode = rule(_no_xcode)
