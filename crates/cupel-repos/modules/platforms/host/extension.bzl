"""A repository whose `constraints.bzl` lists the constraint values of this machine."""

load(":constraints.bzl", "HOST_CONSTRAINTS")

def _repository(ctx):
    ctx.file("BUILD", 'exports_files(["constraints.bzl"])\n')
    ctx.file("constraints.bzl", "HOST_CONSTRAINTS = %r\n" % HOST_CONSTRAINTS)

host_platform_repo = repository_rule(_repository)

def _extension(_ctx):
    host_platform_repo(name = "host_platform")

host_platform = module_extension(_extension)
