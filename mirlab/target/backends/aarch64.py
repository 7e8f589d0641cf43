from mirlab.target.backends.base import Backend

BACKEND = Backend(
    register_kinds={".*GPR": "general", "FPR|ZPR": "vector", "P[PN]R": "predicate"},
    titles={"AArch64": "aarch64"},
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
