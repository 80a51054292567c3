"""A provider that rule sets look for. The built-in rules do not give it."""

PyCcLinkParamsInfo = provider()
