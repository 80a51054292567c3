"""Lets a rule write the SHA-256 of a file. Such a rule has `tools` among its attributes."""

tools = {"sha256": attr.label(default = ":sha256", allow_files = True, cfg = "exec", executable = True)}

def sha256(ctx, artifact, execution_requirements = None):
    """Returns `NAME.sha256`, which holds the digest in hexadecimal."""
    digest = ctx.actions.declare_file("%s.sha256" % artifact.basename)
    ctx.actions.run(
        mnemonic = "SHA256",
        inputs = [artifact],
        outputs = [digest],
        executable = ctx.executable.sha256,
        arguments = [file.path for file in [artifact, digest]],
        execution_requirements = execution_requirements,
        use_default_shell_env = True,
    )
    return digest
