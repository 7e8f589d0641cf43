from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"SPIRV": "spirv64"}, allocates_registers=False)
