"""The built-in rule `fdo_profile`."""

fdo_profile = native.fdo_profile
