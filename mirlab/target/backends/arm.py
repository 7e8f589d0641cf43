from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"ARM": "arm"}, can_isolate=True, merges=("global",), outlines_for_size=True)
