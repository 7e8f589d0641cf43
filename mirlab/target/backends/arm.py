from mirlab.target.backends.base import Backend

BACKEND = Backend(
    register_kinds={".*GPR": "general", "HPR": "single-precision", "DPR": "double-precision"},
    titles={"ARM": "arm"},
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
