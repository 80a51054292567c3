"""Repositories made from downloads."""

load(":cache.bzl", "get_default_canonical_id")
load(":source_attrs.bzl", "SOURCE_ATTRS")
load(":utils.bzl", "download_remote_files", "get_auth", "patch", "workspace_and_buildfile")

_DOWNLOAD_ATTRS = {
    "auth_patterns": attr.string_dict(),
    "canonical_id": attr.string(),
    "integrity": attr.string(),
    "netrc": attr.string(),
    "sha256": attr.string(),
    "url": attr.string(),
    "urls": attr.string_list(),
}

def _download_arguments(ctx):
    urls = ([ctx.attr.url] if ctx.attr.url else []) + ctx.attr.urls
    if not urls:
        fail("give `url` or `urls`")
    return {
        "auth": get_auth(ctx, urls),
        "canonical_id": ctx.attr.canonical_id or get_default_canonical_id(ctx, urls),
        "integrity": ctx.attr.integrity,
        "sha256": ctx.attr.sha256,
        "url": urls,
    }

def _http_archive(ctx):
    ctx.download_and_extract(
        output = ctx.attr.add_prefix,
        type = ctx.attr.type,
        strip_prefix = ctx.attr.strip_prefix,
        **_download_arguments(ctx)
    )
    workspace_and_buildfile(ctx)
    download_remote_files(ctx)
    patch(ctx)

http_archive = repository_rule(
    implementation = _http_archive,
    doc = "Downloads an archive, unpacks it and patches it.",
    attrs = _DOWNLOAD_ATTRS | SOURCE_ATTRS | {
        "add_prefix": attr.string(),
        "remote_file_integrity": attr.string_dict(),
        "remote_file_urls": attr.string_list_dict(),
        "type": attr.string(),
    },
)

def _download_into(ctx, package, name, executable):
    parts = name.split("/")
    if not name or name.startswith("/") or ".." in parts or name in ["BUILD", "BUILD.bazel"]:
        fail("`%s` cannot be the name of the downloaded file" % name)
    ctx.download(output = package + "/" + name, executable = executable, **_download_arguments(ctx))

_FILE_BUILD = """\
package(default_visibility = ["//visibility:public"])

filegroup(name = "file", srcs = [{}])
"""

def _http_file(ctx):
    _download_into(ctx, "file", ctx.attr.downloaded_file_path, ctx.attr.executable)
    ctx.file("file/BUILD", _FILE_BUILD.format(repr(ctx.attr.downloaded_file_path)), executable = False)

http_file = repository_rule(
    implementation = _http_file,
    doc = "Downloads one file, as `@name//file`.",
    attrs = _DOWNLOAD_ATTRS | {
        "downloaded_file_path": attr.string(default = "downloaded"),
        "executable": attr.bool(),
    },
)

def _http_jar(ctx):
    name = repr(ctx.attr.downloaded_file_name)
    _download_into(ctx, "jar", ctx.attr.downloaded_file_name, False)
    ctx.file("jar/BUILD", _FILE_BUILD.format(name) + '\njava_import(name = "jar", jars = [%s])\n' % name, executable = False)

http_jar = repository_rule(
    implementation = _http_jar,
    doc = "Downloads a Java archive, as `@name//jar:file`.",
    attrs = _DOWNLOAD_ATTRS | {"downloaded_file_name": attr.string(default = "downloaded.jar")},
)
