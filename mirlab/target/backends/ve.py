from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"VE": "ve"},
    register_kinds={"I32|I64|F32": "scalar", "V64": "vector", "VM512": "paired mask", "VM": "mask"},
)
