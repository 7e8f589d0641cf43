from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"AArch64": "aarch64"}, can_isolate=True, merges=("global",), outlines_for_size=True)
