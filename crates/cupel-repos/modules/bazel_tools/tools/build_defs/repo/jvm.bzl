"""Java's repositories can be declared, so that a mixed WORKSPACE loads, but not fetched."""

def _refuse(ctx):
    fail("`@%s` is a Java dependency, and Cupel does not build Java" % ctx.original_name)

_java_dependency = repository_rule(implementation = _refuse)

def jvm_import_external(name, **_attrs):
    _java_dependency(name = name)

jvm_maven_import_external = jvm_import_external
