"""The constraint values of this machine. Older versions of `platforms` have no `//host` to take them from."""

HOST_CONSTRAINTS = list(cupel_host_constraints)
