from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"R600": "r600"}, register_kinds={"R600_T?Reg32": "32-bit", "R600_Reg64": "64-bit"})
