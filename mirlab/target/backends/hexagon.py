from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"Hexagon": "hexagon"},
    register_kinds={
        "IntRegs|General": "general",
        "Pred": "predicate",
        "HvxVR": "vector",
        "HvxQR": "vector-predicate",
        "Mod": "modifier",
    },
)
