"""The built-in rule `fdo_prefetch_hints`."""

fdo_prefetch_hints = native.fdo_prefetch_hints
