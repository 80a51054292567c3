"""Comparison of Bazel versions."""

def _get():
    return native.bazel_version

def _parse(bazel_version):
    """Returns the leading numbers as a tuple. A development build has none, and beats any release."""
    suffix = bazel_version.lstrip("0123456789.")
    numbers = bazel_version[:len(bazel_version) - len(suffix)].split(".")
    return tuple([int(number) for number in numbers if number]) or (1 << 30, 0, 0)

def _is_at_least(threshold, version):
    return _parse(version) >= _parse(threshold)

def _is_at_most(threshold, version):
    return _parse(version) <= _parse(threshold)

def _check(minimum_bazel_version, maximum_bazel_version = None, bazel_version = None):
    version = bazel_version or _get()
    if not _is_at_least(minimum_bazel_version, version):
        fail("this project needs Bazel %s or later, and the version here is %s" % (minimum_bazel_version, version))
    if maximum_bazel_version and not _is_at_most(maximum_bazel_version, version):
        fail("this project needs Bazel %s or earlier, and the version here is %s" % (maximum_bazel_version, version))

versions = struct(
    check = _check,
    get = _get,
    is_at_least = _is_at_least,
    is_at_most = _is_at_most,
    parse = _parse,
)
