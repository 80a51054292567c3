"""When a file in the download cache may stand for a download."""

DEFAULT_CANONICAL_ID_ENV = "BAZEL_HTTP_RULES_URLS_AS_DEFAULT_CANONICAL_ID"

CANONICAL_ID_DOC = "The cached file is used only if it was downloaded with the same id. The default is the URLs."

def get_default_canonical_id(repository_ctx, urls):
    """Ties a cached file to its URLs, so that a new URL with the old checksum does not go unnoticed."""
    if repository_ctx.getenv(DEFAULT_CANONICAL_ID_ENV) == "0":
        return ""
    return " ".join(urls)
