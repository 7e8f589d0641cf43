from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"Xtensa": "xtensa"}, register_kinds={"AR": "general", "FPR": "floating-point", "BR": "boolean"}
)
