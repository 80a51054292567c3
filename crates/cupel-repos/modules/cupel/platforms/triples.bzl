"""The values of --target, each with its names in `@platforms//cpu` and `@platforms//os`."""

TRIPLES = dict(cupel_triples)
