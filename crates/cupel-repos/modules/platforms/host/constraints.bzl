"""The constraint values of the machine that runs the build."""

HOST_CONSTRAINTS = list(cupel_host_constraints)
